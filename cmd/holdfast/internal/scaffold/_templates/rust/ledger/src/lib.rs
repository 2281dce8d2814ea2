//! A Holdfast ledger. It keeps its entries in the SQLite database that the host
//! grants it, and nothing in memory: several instances run at once.

pub mod abi;
pub mod messages;
pub mod sql;
#[cfg(test)]
mod tests;

use abi::{Code, Error, Manifest, PluginInfo, Result};
use messages::*;
use sql::{Batch, Database, Statement, blob, integer, statement};

const MANIFEST: Manifest = Manifest {
    abi: 1,
    plugins: &[PluginInfo {
        kind: "ledger",
        name: "PLUGIN_NAME",
        version: env!("CARGO_PKG_VERSION"),
        config_schema: "",
        capabilities: &["sql"],
    }],
};

/// The size at which a scan ends its page.
const PAGE_BYTES: usize = 1 << 20;

const CREATE_ENTRIES: &str = "CREATE TABLE IF NOT EXISTS entries
    (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL, version INTEGER NOT NULL)";
/// The last version given out. Deleting entries must not bring one back.
const CREATE_CLOCK: &str = "CREATE TABLE IF NOT EXISTS clock AS SELECT 0 AS version";
const SELECT_CLOCK: &str = "SELECT version FROM clock";
const UPDATE_CLOCK: &str = "UPDATE clock SET version = ?";
const SELECT_VERSION: &str = "SELECT coalesce((SELECT version FROM entries WHERE key = ?), 0)";
const SELECT_ENTRIES: &str = "SELECT key, value, version FROM entries WHERE";
const PUT_ENTRY: &str = "REPLACE INTO entries (key, value, version) VALUES (?, ?, ?)";
const DELETE_ENTRY: &str = "DELETE FROM entries WHERE key = ?";

fn handle(request: Request) -> Result<Reply> {
    let db = &mut sql::Host;
    Ok(match request {
        Request::Describe => Reply::Describe(MANIFEST),
        Request::Open => Reply::Open(open(db)?),
        Request::Commit { commit: batch } => Reply::Commit {
            results: commit(db, batch.txns)?,
        },
        Request::Get { get: keys } => Reply::Get(get(db, keys)?),
        Request::Scan { scan: range } => Reply::Scan(scan(db, range)?),
        Request::Unknown => return Err(Error::new(Code::Unsupported, "unknown operation")),
    })
}

fn open(db: &mut impl Database) -> Result<LedgerInfo> {
    let create = [statement(CREATE_ENTRIES, []), statement(CREATE_CLOCK, [])];
    // Beginning also makes the host finish what a crash or a failed sync left undone.
    db.run(Batch::new(&create).begin().commit())?;
    Ok(LedgerInfo {
        durable: true,
        shared: false,
        max_key: 1024,
        max_value: 64 << 10,
        max_batch: 2 << 20,
    })
}

/// Decides the whole batch in one SQL transaction.
fn commit(db: &mut impl Database, txns: Vec<Txn>) -> Result<Vec<TxnResult>> {
    let rows = db.run(Batch::new(&[statement(SELECT_CLOCK, [])]).begin())?;
    let mut clock = rows[0].values[0].int;

    let mut results = Vec::new();
    for txn in txns {
        if !holds(db, &txn.checks)? {
            results.push(TxnResult::Conflict);
            continue;
        }
        clock += 1;
        write(db, txn, clock)?;
        let version = clock as u64;
        results.push(TxnResult::Committed { version });
    }

    // Nothing is durable, and so nothing may be reported, until this returns.
    db.run(Batch::new(&[statement(UPDATE_CLOCK, [integer(clock)])]).commit())?;
    Ok(results)
}

fn holds(db: &mut impl Database, checks: &[Check]) -> Result<bool> {
    let keys = checks.iter().map(|check| blob(check.key.clone()));
    let rows = db.run(Batch::new(&[statement(SELECT_VERSION, keys)]))?;
    let versions = rows[0].values.iter().map(|value| value.int as u64);
    Ok(versions.eq(checks.iter().map(|check| check.version)))
}

fn write(db: &mut impl Database, txn: Txn, version: i64) -> Result<()> {
    let row = |put: Put| [blob(put.key), blob(put.value), integer(version)];
    db.run(Batch::new(&[
        statement(PUT_ENTRY, txn.puts.into_iter().flat_map(row)),
        statement(DELETE_ENTRY, txn.deletes.into_iter().map(blob)),
    ]))?;
    Ok(())
}

fn get(db: &mut impl Database, Get { keys }: Get) -> Result<Page> {
    let text = format!("{SELECT_ENTRIES} key = ?");
    read(db, statement(&text, keys.into_iter().map(blob)))
}

fn scan(db: &mut impl Database, scan: Scan) -> Result<Page> {
    if scan.limit < 1 {
        let message = "a scan's limit must be at least 1";
        return Err(Error::new(Code::Invalid, message));
    }
    let limit = scan.limit.min(i32::MAX.into());
    let (mut bounds, mut args) = ("key >= ?", vec![blob(scan.start)]);
    if !scan.end.0.is_empty() {
        bounds = "key >= ? AND key < ?";
        args.push(blob(scan.end));
    }
    // One row past the limit shows whether there are more.
    args.push(integer(limit + 1));
    let order = if scan.reverse { "DESC" } else { "ASC" };
    let text = format!("{SELECT_ENTRIES} {bounds} ORDER BY key {order} LIMIT ?");

    let mut query = statement(&text, args);
    query.max_bytes = PAGE_BYTES;
    let mut page = read(db, query)?;
    page.more |= page.entries.len() > limit as usize;
    page.entries.truncate(limit as usize);
    Ok(page)
}

/// Runs a query that begins with `SELECT_ENTRIES`.
fn read(db: &mut impl Database, query: Statement) -> Result<Page> {
    let rows = db.run(Batch::new(&[query]))?.remove(0);
    let mut values = rows.values.into_iter();
    let entries = std::iter::from_fn(|| {
        Some(Entry {
            key: values.next()?.bytes,
            value: values.next()?.bytes,
            version: values.next()?.int as u64,
        })
    });
    Ok(Page {
        entries: entries.collect(),
        more: rows.truncated,
    })
}
