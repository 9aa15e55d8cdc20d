//! The calls about sessions and their terminals.

use cotter_session::Name;
use hyper::Method;

use super::{Call, Client, Error, Result};
use crate::{
    Changes, Inbox, Kill, ListQuery, NewSession, Rename, ScreenQuery, ScreenText, Session, Typing,
    Wake,
};

impl Client {
    pub async fn sessions(&self, query: &ListQuery) -> Result<Vec<Session>> {
        self.surely(Call::new(Method::GET, &["sessions"]).query(query)).await
    }

    /// Passes on each session, and then each change, until `show` fails. After a restart of the
    /// daemon, all come again.
    pub async fn follow_sessions<E: From<Error>>(
        &self,
        query: &ListQuery,
        mut show: impl FnMut(Session) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let call = Call::new(Method::GET, &["sessions"]).query(query);
        match self.follow(call, |session, _| show(session)).await? {}
    }

    /// Passes on the inbox and its changes, and whether that is the whole of it. It returns only if it fails.
    pub async fn follow_inbox(&self, mut show: impl FnMut(Inbox, bool)) -> Error {
        let show = |inbox, is_first| {
            show(inbox, is_first);
            Ok(())
        };
        let Err(error) = self.follow(Call::new(Method::GET, &["inbox"]), show).await;
        error
    }

    pub async fn sleep(&self, session: &str) -> Result<Session> {
        self.surely(Call::new(Method::POST, &["sessions", session, "sleep"])).await
    }

    pub async fn wake(&self, session: &str, wake: &Wake) -> Result<Session> {
        self.surely(Call::new(Method::POST, &["sessions", session, "wake"]).body(wake)).await
    }

    pub async fn changes(&self, session: &str) -> Result<Changes> {
        self.surely(Call::new(Method::GET, &["sessions", session, "changes"])).await
    }

    pub async fn session(&self, session: &str) -> Result<Session> {
        self.surely(Call::new(Method::GET, &["sessions", session])).await
    }

    pub async fn create(&self, host: Option<&str>, session: &NewSession) -> Result<Session> {
        self.start().await?;
        self.once(Call::new(Method::POST, &["sessions"]).on(host).body(session)).await
    }

    pub async fn kill(&self, session: &str, kill: &Kill) -> Result<Session> {
        self.start().await?;
        self.once(Call::new(Method::POST, &["sessions", session, "kill"]).body(kill)).await
    }

    pub async fn rename(&self, session: &str, name: Name) -> Result<Session> {
        self.surely(Call::new(Method::PATCH, &["sessions", session]).body(&Rename { name })).await
    }

    pub async fn remove(&self, session: &str) -> Result<Session> {
        self.start().await?;
        self.once(Call::new(Method::DELETE, &["sessions", session])).await
    }

    pub async fn screen(&self, session: &str, query: &ScreenQuery) -> Result<ScreenText> {
        self.surely(Call::new(Method::GET, &["sessions", session, "screen"]).query(query)).await
    }

    pub async fn type_into(&self, session: &str, typing: &Typing) -> Result<Session> {
        self.start().await?;
        self.once(Call::new(Method::POST, &["sessions", session, "keys"]).body(typing)).await
    }
}
