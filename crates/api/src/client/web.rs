//! The calls about the web port, and who may use it.

use hyper::Method;

use super::{Call, Client, Result};
use crate::{Grant, Invitation, NewToken, Serving, Token, Web};

impl Client {
    pub async fn web(&self) -> Result<Web> {
        self.surely(Call::new(Method::GET, &["web"])).await
    }

    pub async fn start_web(&self, serving: &Serving) -> Result<Web> {
        self.surely(Call::new(Method::PUT, &["web"]).body(serving)).await
    }

    pub async fn stop_web(&self) -> Result<Web> {
        self.surely(Call::new(Method::DELETE, &["web"])).await
    }

    pub async fn invite(&self) -> Result<Invitation> {
        self.surely(Call::new(Method::POST, &["invitations"])).await
    }

    pub async fn grants(&self) -> Result<Vec<Grant>> {
        self.surely(Call::new(Method::GET, &["grants"])).await
    }

    pub async fn revoke(&self, id: &str) -> Result<Grant> {
        self.surely(Call::new(Method::DELETE, &["grants", id])).await
    }

    pub async fn create_token(&self, token: &NewToken) -> Result<Token> {
        self.start().await?;
        self.once(Call::new(Method::POST, &["tokens"]).body(token)).await
    }
}
