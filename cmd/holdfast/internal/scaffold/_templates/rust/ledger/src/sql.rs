//! The `sql` capability: one SQLite database, kept by the host.

use crate::abi::{self, Bytes, Error, Result};
use serde::{Deserialize, Serialize};

/// `begin` opens the write transaction, and `commit` returns once it is
/// durable. The host rolls back one that is still open when the call ends.
#[derive(Debug, Default, Serialize)]
pub struct Batch<'a> {
    pub begin: bool,
    pub statements: &'a [Statement<'a>],
    pub commit: bool,
}

impl<'a> Batch<'a> {
    pub fn new(statements: &'a [Statement]) -> Self {
        Self {
            statements,
            ..Self::default()
        }
    }

    pub fn begin(mut self) -> Self {
        self.begin = true;
        self
    }

    pub fn commit(mut self) -> Self {
        self.commit = true;
        self
    }
}

/// Runs once for each row of `args`, so perhaps not at all. With no parameters
/// it runs once.
#[derive(Debug, Serialize)]
pub struct Statement<'a> {
    pub text: &'a str,
    pub args: Vec<Value>,
    /// If not 0, ends the result after the row that brings it to this size.
    pub max_bytes: usize,
}

pub fn statement(text: &str, args: impl IntoIterator<Item = Value>) -> Statement<'_> {
    Statement {
        text,
        args: args.into_iter().collect(),
        max_bytes: 0,
    }
}

/// What all runs of a statement returned, end to end.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Rows {
    pub values: Vec<Value>,
    pub truncated: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Value {
    /// 0 is null, 1 an integer, 2 bytes and 3 text.
    #[serde(rename = "t")]
    pub kind: u8,
    #[serde(rename = "i")]
    pub int: i64,
    #[serde(rename = "b")]
    pub bytes: Bytes,
}

pub fn integer(int: i64) -> Value {
    Value {
        kind: 1,
        int,
        ..Value::default()
    }
}

pub fn blob(bytes: Bytes) -> Value {
    Value {
        kind: 2,
        bytes,
        ..Value::default()
    }
}

/// A trait, so that a native test can stand in for the host.
pub trait Database {
    /// Returns the rows of each statement.
    fn run(&mut self, batch: Batch) -> Result<Vec<Rows>>;
}

pub struct Host;

impl Database for Host {
    fn run(&mut self, sql: Batch) -> Result<Vec<Rows>> {
        #[derive(Serialize)]
        #[serde(tag = "capability", rename_all = "snake_case")]
        enum HostRequest<'a> {
            Sql { sql: Batch<'a> },
        }

        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct HostReply {
            error: Option<Error>,
            sql: Results,
        }

        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Results {
            results: Vec<Rows>,
        }

        let reply: HostReply = abi::ask_host(&HostRequest::Sql { sql })?;
        reply.error.map_or(Ok(reply.sql.results), Err)
    }
}
