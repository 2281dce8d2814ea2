package store

import (
	"encoding/binary"
	"fmt"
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
//	a/TENANT/RUN                 index of unfinished runs, and those that owe an errand
//	s/TENANT/SUBJECT/RUN         index of runs by who admitted them
//	u/TENANT/SUBJECT/AGENT/RUN   index of tracked runs whose result is not collected
//	h/TENANT/PARENT/RUN          index of a run's children
//	t/TENANT/THREAD              Thread
//	q/TENANT/THREAD/SEQ RUN      index of a thread's runs
//	o/TENANT/THREAD/SEQ RUN      index of its unfinished runs
//	l/TENANT/TIME THREAD         index of threads by age
//	n/TENANT/SUBJECT/TIME THREAD index of threads by who began them
//	d/RUN                        RunTombstone, in place of the head
//	dp/ROOT/RUN                  index of buried runs whose payloads are not all removed
//	ds/KIND/TENANT               Swept, for runs (r) or threads (t)
//	dw/KIND/TIME/TENANT/ID       index of what a sweep has put off, by when to look again
//	dt/TENANT/THREAD             index of deleted threads that no sweep has seen
//	p/FINGERPRINT                run.Policy
//	g/TENANT/NAME                AddedAgent
//	f/TENANT/NAME                Fork
//	x/TENANT/NAME                Seal
//	vk/TENANT                    TenantKeys
//	vs/TENANT/SUBJECT/NAME       Secret; the tenant's own have "-" for SUBJECT
//	vo/TENANT                    the Rotation in progress; the root key's has no TENANT
//	vr/TENANT/KEYID              a Rotation that has finished, likewise
//	vx/TENANT                    Shred
//	m/DIGEST                     a plugin module: Module
//	loaded                       the plugins loaded at run time: Loaded
//	c/KEY/NONCE N                a chunk of the long record at KEY
//
// Only a shared ledger has the rest.
//
//	hm/HOST                      Member; each commit of the host's runs checks it
//	hb/HOST                      the host's last beat: only its version counts
//	i/TO/FROM/ID                 a Letter from one host to another
//	z                            rewritten with each of the next
//	z/KIND/TENANT                rewritten by each change to that [Topic]
//
// KEYID and SUBJECT are keyed digests. Index entries say nothing that is not
// checked against the head. They have no value, except that a/ names the run's owner.
const (
	metaKey      = "meta"
	loadedKey    = "loaded"
	modulePrefix = "m/"
	chunkPrefix  = "c/"
	activePrefix = "a/"
	addedPrefix  = "g/"
	forkPrefix   = "f/"
	sealPrefix   = "x/"

	memberPrefix = "hm/"
	beatPrefix   = "hb/"
	letterPrefix = "i/"
	stampKey     = "z"
	stampPrefix  = "z/"

	purgePrefix    = "dp/"
	releasedPrefix = "dt/"

	tenantKeysPrefix = "vk/"
	secretPrefix     = "vs/"
	rotatingPrefix   = "vo/"
	receiptPrefix    = "vr/"
	shredPrefix      = "vx/"
)

func bindingKey(id []byte) []byte         { return append([]byte("k/"), id...) }
func headPrefix(tenant string) string     { return "r/" + tenant + "/" }
func headKey(tenant, id string) []byte    { return []byte(headPrefix(tenant) + id) }
func activeKey(o *run.Origin) string      { return activePrefix + o.Tenant + "/" + o.ID }
func policyKey(fingerprint string) []byte { return []byte("p/" + fingerprint) }
func moduleKey(digest string) []byte      { return []byte(modulePrefix + digest) }
func forkKey(tenant, name string) []byte  { return []byte(forkPrefix + tenant + "/" + name) }
func sealKey(tenant, name string) []byte  { return []byte(sealPrefix + tenant + "/" + name) }

func addedKey(tenant, name string) []byte { return []byte(addedPrefix + tenant + "/" + name) }
func threadKey(tenant, id string) []byte  { return []byte("t/" + tenant + "/" + id) }

func tombstoneKey(id string) []byte { return []byte("d/" + id) }

func childPrefix(tenant, parent string) string { return "h/" + tenant + "/" + parent + "/" }
func turnPrefix(tenant, thread string) string  { return "q/" + tenant + "/" + thread + "/" }
func openPrefix(tenant, thread string) string  { return "o/" + tenant + "/" + thread + "/" }

// ordered puts a number before an id, so that the two sort by the number.
func ordered[N int | int64](n N, id string) string { return fmt.Sprintf("%016x%s", n, id) }

func logKey(id string, offset int64) []byte {
	return binary.BigEndian.AppendUint64([]byte("e/"+id+"/"), uint64(offset))
}

func chunkKey(key, nonce []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(slices.Concat([]byte(chunkPrefix), key, []byte("/"), nonce), uint32(n))
}

func (s *Store) subjectPrefix(index, tenant, subject string) string {
	return index + "/" + tenant + "/" + string(s.Digest("subject", subject)[:12]) + "/"
}

// pendingPrefix is that of all agents if agent is empty.
func (s *Store) pendingPrefix(tenant, subject, agent string) string {
	if agent == "" {
		return s.subjectPrefix("u", tenant, subject)
	}
	return s.subjectPrefix("u", tenant, subject) + agent + "/"
}

// threadsPrefix is that of all the tenant's threads if subject is empty.
func (s *Store) threadsPrefix(tenant, subject string) string {
	if subject == "" {
		return "l/" + tenant + "/"
	}
	return s.subjectPrefix("n", tenant, subject)
}

// under selects the keys that begin with prefix, which ends in '/'.
func under(prefix string) abi.Scan {
	end := []byte(prefix)
	end[len(end)-1]++
	return abi.Scan{Start: []byte(prefix), End: end, Limit: scanLimit}
}

// idOf returns the id of the run or thread that ends an index entry's key.
func idOf(key []byte) string { return string(key[max(0, len(key)-run.IDLength):]) }
