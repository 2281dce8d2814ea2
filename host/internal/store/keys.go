package store

import (
	"encoding/binary"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/run"
)

// The ledger's keys. Names cannot hold '/', and run ids sort by time, so a
// run's idempotency key is the only one that lands at a random place.
//
//	meta                         format and wrapped keys
//	k/KEYID                      an idempotency key: Binding
//	r/TENANT/RUN                 a run: run.Head
//	e/RUN/OFFSET                 one commit's events, under the last one's offset: run.Log
//	a/TENANT/RUN                 index of unfinished runs
//	s/TENANT/SUBJECT/RUN         index of runs by who admitted them
//	u/TENANT/SUBJECT/AGENT/RUN   index of tracked runs whose result is not collected
//	p/FINGERPRINT                run.Policy
//	f/TENANT/NAME                Fork
//	x/TENANT/NAME                Seal
//	m/DIGEST                     a plugin module: Module
//	loaded                       the plugins loaded at run time: Loaded
//	c/KEY/NONCE N                a chunk of the long record at KEY
//
// KEYID and SUBJECT are keyed digests. Index entries have no value, and say
// nothing that is not checked against the head.
const (
	metaKey      = "meta"
	loadedKey    = "loaded"
	modulePrefix = "m/"
	chunkPrefix  = "c/"
	activePrefix = "a/"
	forkPrefix   = "f/"
	sealPrefix   = "x/"
)

func bindingKey(id []byte) []byte         { return append([]byte("k/"), id...) }
func headPrefix(tenant string) string     { return "r/" + tenant + "/" }
func headKey(tenant, id string) []byte    { return []byte(headPrefix(tenant) + id) }
func activeKey(o *run.Origin) string      { return activePrefix + o.Tenant + "/" + o.ID }
func policyKey(fingerprint string) []byte { return []byte("p/" + fingerprint) }
func moduleKey(digest string) []byte      { return []byte(modulePrefix + digest) }
func forkKey(tenant, name string) []byte  { return []byte(forkPrefix + tenant + "/" + name) }
func sealKey(tenant, name string) []byte  { return []byte(sealPrefix + tenant + "/" + name) }

func logKey(id string, offset int64) []byte {
	return binary.BigEndian.AppendUint64([]byte("e/"+id+"/"), uint64(offset))
}

func chunkKey(key, nonce []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(slices.Concat([]byte(chunkPrefix), key, []byte("/"), nonce), uint32(n))
}

func (s *Store) subjectPrefix(index, tenant, subject string) string {
	return index + "/" + tenant + "/" + string(s.Digest("subject", subject)[:12]) + "/"
}

func (s *Store) pendingPrefix(tenant, subject, agent string) string {
	return s.subjectPrefix("u", tenant, subject) + agent + "/"
}

// under selects the keys that begin with prefix, which ends in '/'.
func under(prefix string) abi.Scan {
	end := []byte(prefix)
	end[len(end)-1]++
	return abi.Scan{Start: []byte(prefix), End: end, Limit: scanLimit}
}

// runOf returns the run id that ends a head's key or an index entry's.
func runOf(key []byte) string { return string(key[max(0, len(key)-run.IDLength):]) }
