use super::*;
use abi::Bytes;
use sql::Rows;

/// Stands in for SQLite, to steer the ledger down one path. Its clock and all
/// its keys are at version 7. `holdfast plugin test` uses the real thing.
#[derive(Default)]
struct StandIn {
    full: bool,
    written: Vec<Bytes>,
}

impl Database for StandIn {
    fn run(&mut self, batch: Batch) -> Result<Vec<Rows>> {
        if self.full && batch.commit {
            return Err(Error::new(Code::Unavailable, "the disk is full"));
        }
        let mut results = Vec::new();
        for statement in batch.statements {
            if statement.text == PUT_ENTRY {
                self.written.push(statement.args[0].bytes.clone());
            }
            results.push(Rows {
                values: vec![integer(7)],
                truncated: false,
            });
        }
        Ok(results)
    }
}

fn put_if_version(key: &str, version: u64) -> Txn {
    let (key, value) = (Bytes(key.into()), Bytes::default());
    Txn {
        checks: vec![Check {
            key: key.clone(),
            version,
        }],
        puts: vec![Put { key, value }],
        deletes: vec![],
    }
}

#[test]
fn a_conflict_writes_nothing() {
    let mut db = StandIn::default();
    let txns = vec![put_if_version("stale", 6), put_if_version("fresh", 7)];
    let want = vec![TxnResult::Conflict, TxnResult::Committed { version: 8 }];
    assert_eq!(commit(&mut db, txns), Ok(want));
    assert_eq!(db.written, [Bytes("fresh".into())]);
}

#[test]
fn what_is_not_durable_is_not_reported() {
    let mut db = StandIn {
        full: true,
        ..StandIn::default()
    };
    assert!(commit(&mut db, vec![put_if_version("fresh", 7)]).is_err());
}
