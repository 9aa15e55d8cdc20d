//! The calls about conversations, live and past.

use cotter_session::Name;
use hyper::Method;
use serde::de::DeserializeOwned;

use super::{Call, Client, Result};
use crate::{
    AllHosts, EventsQuery, Filter, Found, HistoryQuery, Hit, Page, Progress, Rename, Report,
    SearchQuery, Session, Summary, UsageQuery, Wait,
};

impl Client {
    pub async fn session_events(&self, session: &str, query: &EventsQuery) -> Result<Page> {
        self.page(Call::new(Method::GET, &["sessions", session, "events"]), query).await
    }

    pub async fn conversation_events(
        &self,
        conversation: &str,
        query: &EventsQuery,
    ) -> Result<Page> {
        self.page(Call::of_history(Method::GET, &["conversations", conversation, "events"]), query)
            .await
    }

    async fn page(&self, call: Call, query: &EventsQuery) -> Result<Page> {
        let call = |query| call.clone().query(query);
        self.held(call(query), call(&EventsQuery { wait: Wait::None, ..query.clone() })).await
    }

    /// `T` is a list of [`Summary`], or JSON that is only passed on.
    pub async fn history<T: DeserializeOwned>(
        &self,
        filter: &Filter,
        hosts: &AllHosts,
        query: &HistoryQuery,
    ) -> Result<Found<T>> {
        self.surely(
            Call::of_history(Method::GET, &["conversations"])
                .query(filter)
                .query(hosts)
                .query(query),
        )
        .await
    }

    pub async fn conversation(&self, wanted: &str) -> Result<Summary> {
        self.surely(Call::of_history(Method::GET, &["conversations", wanted])).await
    }

    pub async fn name_conversation(&self, wanted: &str, name: Name) -> Result<Summary> {
        self.surely(
            Call::of_history(Method::PATCH, &["conversations", wanted]).body(&Rename { name }),
        )
        .await
    }

    pub async fn search(
        &self,
        filter: &Filter,
        hosts: &AllHosts,
        query: &SearchQuery,
    ) -> Result<Found<Vec<Hit>>> {
        self.surely(
            Call::of_history(Method::GET, &["search"]).query(filter).query(hosts).query(query),
        )
        .await
    }

    pub async fn usage(
        &self,
        filter: &Filter,
        hosts: &AllHosts,
        query: &UsageQuery,
    ) -> Result<Found<Report>> {
        self.surely(
            Call::of_history(Method::GET, &["usage"]).query(filter).query(hosts).query(query),
        )
        .await
    }

    pub async fn resume(&self, conversation: &str) -> Result<Session> {
        self.surely(Call::of_history(Method::POST, &["conversations", conversation, "resume"]))
            .await
    }

    pub async fn progress(&self) -> Result<Progress> {
        self.once(Call::new(Method::GET, &["index"])).await
    }
}
