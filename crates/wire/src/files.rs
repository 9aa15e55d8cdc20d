//! The names in a session's folder that holders and their clients both rely on.

pub const SOCKET: &str = "socket";
/// Locked by the holder for as long as the program runs.
pub const LOCK: &str = "lock";
/// Written by the holder once the program has started; until then there is no session.
pub const DESCRIPTION: &str = "session.json";
