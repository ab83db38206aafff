//! One session with a store: single calls, with no retry.

use futures::future::BoxFuture;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub data: Vec<u8>,
    /// How often the data was set.
    pub version: i32,
    /// The session that an ephemeral node belongs to.
    pub owner: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    NoNode,
    NodeExists,
    NotEmpty,
    BadVersion,
    /// The connection or the session broke. A write may or may not have landed.
    Interrupted,
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Persistent,
    Ephemeral,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interest {
    Data,
    Children,
}

/// Who may change a node. Anyone may read it, since stock's clients and the code of topologies
/// do so without a login.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Open,
    /// Only sessions with our login.
    Protected,
}

pub type Call<'a, T> = BoxFuture<'a, Result<T, Fault>>;

/// Resolves on the first change, or when the session ends. It does not keep the session open.
pub type Trigger = BoxFuture<'static, ()>;

pub trait Session: Send + Sync {
    fn id(&self) -> i64;
    fn get<'a>(&'a self, path: &'a str) -> Call<'a, Node>;
    fn children<'a>(&'a self, path: &'a str) -> Call<'a, Vec<String>>;
    fn create<'a>(&'a self, path: &'a str, data: &'a [u8], lifetime: Lifetime) -> Call<'a, ()>;
    fn set<'a>(&'a self, path: &'a str, data: &'a [u8], version: Option<i32>) -> Call<'a, ()>;
    fn delete<'a>(&'a self, path: &'a str) -> Call<'a, ()>;
    /// A store without logins has nothing to set.
    fn set_access<'a>(&'a self, _path: &'a str, _access: Access) -> Call<'a, ()> {
        Box::pin(std::future::ready(Ok(())))
    }
    /// Watches a node that exists. Neither the call nor its trigger may be dropped unfinished:
    /// the client would then send a call that makes ZooKeeper 3.4 close the connection.
    fn watch<'a>(&'a self, path: &'a str, interest: Interest) -> Call<'a, Trigger>;
}
