package store

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A vandal edits a ledger behind its store's back.
type vandal struct {
	t      *testing.T
	ledger *ledgertest.Ledger
}

func (v vandal) get(key []byte) []byte {
	found, err := v.ledger.Get(v.t.Context(), [][]byte{key})
	if err != nil || len(found) != 1 {
		v.t.Fatalf("%q: %v", key, err)
	}
	return bytes.Clone(found[0].Value)
}

// set deletes the key if value is nil.
func (v vandal) set(key, value []byte) {
	txn := abi.Txn{Puts: []abi.Put{{Key: key, Value: value}}}
	if value == nil {
		txn = abi.Txn{Deletes: [][]byte{key}}
	}
	if _, err := v.ledger.Commit(v.t.Context(), []abi.Txn{txn}); err != nil {
		v.t.Fatal(err)
	}
}

func TestDamagedRunIsSetAside(t *testing.T) {
	type scene struct {
		vandal
		id                     string
		head, oldHead, another []byte
	}
	for word, damage := range map[string]func(scene){
		"fails authentication": func(s scene) { s.set(s.head, bytes.Replace(s.get(s.head), []byte("app"), []byte("ops"), 1)) },
		"authentication":       func(s scene) { s.set(s.head, s.get(s.another)) },
		"fails":                func(s scene) { s.set(logKey(s.id, 4), []byte{1}) },
		"newer":                func(s scene) { s.set(s.head, append([]byte{format + 1}, s.get(s.head)[1:]...)) },
		"is missing":           func(s scene) { s.set(s.head, nil) },
		"lacks event 4":        func(s scene) { s.set(logKey(s.id, 4), nil) },
		"lacks event 5":        func(s scene) { s.set(logKey(s.id, 5), nil) },
		"older":                func(s scene) { s.set(s.head, s.oldHead) },
	} {
		t.Run(word, func(t *testing.T) {
			disk := ledgertest.New()
			s, v := open(t, disk.Connect()), vandal{t, disk.Connect()}
			sound, victim := newRun(s, "sound").must(t, admit), newRun(s, "victim").must(t, admit)
			id := victim.state.ID
			oldHead := v.get(headKey("acme", id))
			victim.must(t, text, text)
			damage(scene{v, id, headKey("acme", id), oldHead, headKey("acme", sound.state.ID)})

			s = open(t, disk.Connect())
			found, err := s.Unfinished(t.Context())
			var whole []string
			for _, u := range found {
				if _, err := s.Replay(t.Context(), u.Head); isDamage(err) {
					s.SetAside(u.Head.Tenant, u.Head.ID, err)
				} else {
					whole = append(whole, u.Head.ID)
				}
			}
			if err != nil || len(whole) != 1 || whole[0] != sound.state.ID {
				t.Errorf("found %q, %v; want the sound run alone", whole, err)
			}
			if _, err := s.Head(t.Context(), "acme", id); api.CodeOf(err) != api.CodeRecordDamaged || !strings.Contains(err.Error(), word) {
				t.Errorf("reading the damaged run: %v", err)
			}
			if b, err := s.Binding(t.Context(), []byte("victim")); err != nil || b.RunID != id {
				t.Errorf("its key is bound to %+v, %v", b, err)
			}
			for head, err := range s.Heads(t.Context(), Selection{Tenant: "acme"}) {
				if err != nil || head.ID == id {
					t.Errorf("the list has %+v, %v", head, err)
				}
			}
		})
	}
}

func TestDamagedChunkIsFound(t *testing.T) {
	disk := ledgertest.New()
	s, v := open(t, disk.Connect()), vandal{t, disk.Connect()}
	r := newRun(s, "k").must(t, run.Admit{Task: strings.Repeat("x", 3*disk.Limits.MaxValue)})
	nonce := v.get(logKey(r.state.ID, 3))[headerSize:][:nonceSize]
	v.set(chunkKey(logKey(r.state.ID, 3), nonce, 1), bytes.Repeat([]byte("y"), disk.Limits.MaxValue))
	for e, err := range s.Events(t.Context(), r.state.ID, 0, 1) {
		if api.CodeOf(err) != api.CodeRecordDamaged {
			t.Errorf("read %d bytes, %v", len(e.Text), err)
		}
	}
}

func TestLedgerThatIsNotOursIsRefused(t *testing.T) {
	for word, damage := range map[string]func(v vandal, meta []byte){
		"upgrade Holdfast":   func(v vandal, meta []byte) { v.set([]byte(metaKey), append([]byte{format + 1}, meta[1:]...)) },
		"no Holdfast header": func(v vandal, _ []byte) { v.set([]byte(metaKey), nil) },
		"damaged":            func(v vandal, meta []byte) { v.set([]byte(metaKey), meta[:5]) },
	} {
		disk := ledgertest.New()
		newRun(open(t, disk.Connect()), "k").must(t, admit)
		v := vandal{t, disk.Connect()}
		damage(v, v.get([]byte(metaKey)))
		if _, err := Open(t.Context(), disk.Connect(), fixedKey, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want %q", err, word)
		}
	}
}

func TestNoKeyIsMadeForASharedLedger(t *testing.T) {
	disk := ledgertest.New()
	disk.Limits.Shared = true
	s, err := Open(t.Context(), disk.Connect(), func(fresh bool) (Root, error) {
		if fresh {
			t.Error("a new key was allowed, which the other hosts would not have")
		}
		return fixedKey(fresh)
	}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	s.Close(t.Context())
}
