//! A ledger's messages. A field that is absent is zero, false or empty, and one
//! that is unknown is ignored.

use crate::abi::{Bytes, Error, Manifest};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request {
    Describe,
    Open,
    Commit {
        commit: Commit,
    },
    Get {
        get: Get,
    },
    Scan {
        scan: Scan,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Error(Error),
    Describe(Manifest),
    Open(LedgerInfo),
    Commit { results: Vec<TxnResult> },
    Get(Page),
    Scan(Page),
}

#[derive(Debug, Serialize)]
pub struct LedgerInfo {
    pub durable: bool,
    pub shared: bool,
    pub max_key: usize,
    pub max_value: usize,
    pub max_batch: usize,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Commit {
    pub txns: Vec<Txn>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Txn {
    pub checks: Vec<Check>,
    pub puts: Vec<Put>,
    pub deletes: Vec<Bytes>,
}

/// Holds if the key has this version. Version 0 means absent.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Check {
    pub key: Bytes,
    pub version: u64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Put {
    pub key: Bytes,
    pub value: Bytes,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum TxnResult {
    Committed { version: u64 },
    Conflict,
    Unknown,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Get {
    pub keys: Vec<Bytes>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Scan {
    pub start: Bytes,
    /// Empty for no upper bound.
    pub end: Bytes,
    pub limit: i64,
    pub reverse: bool,
}

#[derive(Debug, Serialize)]
pub struct Page {
    pub entries: Vec<Entry>,
    pub more: bool,
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub key: Bytes,
    pub value: Bytes,
    pub version: u64,
}
