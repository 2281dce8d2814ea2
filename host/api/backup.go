package api

import "time"

// RestoreEffect is the Tool of the [Effect] that stands for whatever a run did
// after the backup that it was restored from. No tool can have this name.
const RestoreEffect = "host:restore"

// A Backup describes the file of one.
type Backup struct {
	// TakenAt is just before the snapshot, which has all that was acknowledged by then.
	TakenAt time.Time `json:"taken_at"`
	// Ledger is the plugin whose data it holds.
	Ledger string `json:"ledger"`
	Bytes  int64  `json:"bytes"`
}

// A Restore says what came of one. Idempotency keys admitted after the backup are forgotten.
type Restore struct {
	Backup Backup `json:"backup"`
	// Replaced is the directory that now has the ledger from before, if there was one.
	Replaced string `json:"replaced,omitempty"`
	// Unread says why that ledger could not all be read. Its seals and shreds may then come from their files alone,
	// and a secret that it names from the backup.
	Unread string `json:"unread,omitempty"`
	// Seals and Shreds count all that are now in force.
	Seals  int `json:"seals"`
	Shreds int `json:"shreds"`
	// VaultKept: the vault is as that ledger had it. If not it is the backup's, with any secret that was deleted since.
	VaultKept bool `json:"vault_kept"`
	// Secrets counts those that were set, replaced or deleted after the backup, and stay so.
	Secrets int `json:"secrets"`
	// Unknown lists the writing runs that were unfinished. Their children are unknown too.
	Unknown []RestoredRun `json:"unknown"`
	// Damaged lists the unfinished runs that cannot be read, and do not go on.
	Damaged []RestoredRun `json:"damaged,omitempty"`
	// Deliveries counts those that were pending. Each is sent under the key that it had, perhaps again.
	Deliveries int `json:"deliveries"`
}

// A RestoredRun names a run of any tenant.
type RestoredRun struct {
	Tenant string `json:"tenant"`
	ID     string `json:"id"`
	Agent  string `json:"agent"`
}
