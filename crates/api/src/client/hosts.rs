//! The calls about other machines.

use std::time::Duration;

use cotter_hosts::Route;
use cotter_session::Departure;
use hyper::Method;

use super::{Call, Client, Result};
use crate::{Arrival, Berth, Host, NewHost, Offer, Session};

impl Client {
    pub async fn hosts(&self) -> Result<Vec<Host>> {
        self.surely(Call::new(Method::GET, &["hosts"])).await
    }

    pub async fn put_host(&self, name: &str, route: Route) -> Result<Host> {
        self.surely(Call::new(Method::PUT, &["hosts", name]).body(&NewHost(route))).await
    }

    pub async fn remove_host(&self, name: &str) -> Result<Host> {
        self.surely(Call::new(Method::DELETE, &["hosts", name])).await
    }

    pub async fn offer(&self, session: &str) -> Result<Offer> {
        self.surely(Call::new(Method::POST, &["sessions", session, "offer"])).await
    }

    pub async fn berth(&self, host: &str, offer: &Offer) -> Result<Berth> {
        self.surely(Call::new(Method::POST, &["arrivals"]).on(Some(host)).body(offer)).await
    }

    /// Streams a session's parcel to a host, however long that takes.
    pub async fn carry(&self, session: &str, berth: &Berth, host: &str) -> Result<Arrival> {
        let patient = |call| Call { patience: Duration::MAX, ..call };
        let packing =
            patient(Call::new(Method::POST, &["sessions", session, "parcel"]).body(berth));
        let parcel = match packing.send(self.connect().await?).await {
            Ok(response) if response.status().is_success() => response.into_body(),
            refusal => return self.decode(refusal).await,
        };
        let delivery = patient(Call::new(Method::PUT, &["arrivals"]).on(Some(host)));
        self.decode(delivery.send_with(parcel, self.connect().await?).await).await
    }

    pub async fn depart(&self, session: &str, departure: Option<&Departure>) -> Result<Session> {
        self.surely(Call::new(Method::PUT, &["sessions", session, "departure"]).body(&departure))
            .await
    }

    pub async fn open_arrival(&self, host: &str, arrival: &str) -> Result<Session> {
        self.surely(Call::new(Method::POST, &["arrivals", arrival]).on(Some(host))).await
    }
}
