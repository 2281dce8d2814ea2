package disk

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

const pythonSQL = `
import sqlite3, sys
db = sqlite3.connect("ledger.db", isolation_level=None)
for line in sys.stdin:
    try:
        rows = db.execute(line[len("sql "):]).fetchall()
        print(rows[-1][0] if rows else "", flush=True)
    except sqlite3.Error as e:
        print(e, flush=True)
`

const commits = 5

func eachSQLite(t *testing.T, test func(*testing.T, func(*testing.T, string) *child)) {
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		test(t, startChild)
	})
	t.Run("python", func(t *testing.T) {
		t.Parallel()
		// Asking for the interpreter gets past any slow wrapper on the PATH.
		python, err := exec.Command("python3", "-c", "import sqlite3, sys; print(sys.executable)").Output()
		if err != nil {
			need(t, fmt.Errorf("python3 with sqlite3 is needed: %w", err))
		}
		test(t, func(t *testing.T, dir string) *child {
			return start(t, dir, strings.TrimSpace(string(python)), "-I", "-S", "-c", pythonSQL)
		})
	})
}

// commit makes a new database and fills it, through checkpoints and restarts of
// the log, until stop is closed. It returns how many rows were acknowledged.
func commit(c *child, synchronous string, stop <-chan struct{}) (rows int) {
	c.t.Helper()
	script := []string{"pragma synchronous=" + synchronous, "pragma journal_mode=wal", "pragma wal_autocheckpoint=8", "create table t(x)"}
	for range commits {
		script = append(script, "insert into t values(randomblob(6000))")
	}
	for _, sql := range script {
		c.send("sql " + sql)
		select {
		case <-stop:
			return rows
		case reply := <-c.replies:
			if reply != "" && !strings.HasSuffix(sql, "="+reply) {
				c.t.Fatalf("%s: %s", sql, reply)
			}
		}
		if strings.HasPrefix(sql, "insert") {
			rows++
		}
	}
	return rows
}

func survivors(c *child) int {
	c.t.Helper()
	c.run("sql pragma integrity_check => ok; sql create table if not exists t(x)")
	rows, err := strconv.Atoi(c.ask("sql select count(*) from t"))
	check(c.t, err)
	return rows
}

func TestSQLiteWithFullSyncSurvivesACutInEverySync(t *testing.T) {
	eachSQLite(t, func(t *testing.T, open func(*testing.T, string) *child) {
		for nth, fired := 1, true; fired; nth++ {
			for _, keep := range []Keep{KeepSynced, KeepAll, KeepSome, KeepTorn} {
				d := mount(t, uint64(nth))
				c, hold := open(t, d.dir), d.Hold(Sync, nth)
				acknowledged := commit(c, "full", hold.Fired())
				hold.Abandon()
				c.kill()
				check(t, d.Cut(keep))

				c = open(t, d.dir)
				if rows := survivors(c); rows != acknowledged && rows != acknowledged+1 {
					t.Errorf("%s, keeping %s: %d rows, %d acknowledged", hold.What(), keep, rows, acknowledged)
				}
				c.kill()
				check(t, d.Close())
				if fired = isClosed(hold.Fired()); !fired && nth <= commits {
					t.Fatalf("%d commits took only %d syncs", commits, nth-1)
				}
			}
		}
	})
}

func TestSQLiteWithoutSyncSurvivesAKillButNotACut(t *testing.T) {
	eachSQLite(t, func(t *testing.T, open func(*testing.T, string) *child) {
		for keep, want := range map[Keep]int{KeepAll: commits, KeepSynced: 0} {
			d := mount(t, 0)
			c := open(t, d.dir)
			acknowledged := commit(c, "off", nil)
			c.kill()
			check(t, d.Cut(keep))
			if rows := survivors(open(t, d.dir)); acknowledged != commits || rows != want {
				t.Errorf("keeping %s: %d of %d rows, want %d", keep, rows, acknowledged, want)
			}
		}
	})
}
