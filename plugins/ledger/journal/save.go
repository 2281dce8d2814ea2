package journal

// A power cut may keep any part of an unsynced append, so a torn record can look
// like any kind of damage: cut short, or whole but for a page of zeros. Damage
// to the last record can look just the same, and no checksum in the log can say
// whether the host was told that this record was safe.
//
// So that fact is kept outside the log, in the name of an empty file: the mark.
// A commit syncs its record, then renames the mark to "acknowledged-VERSION" and
// syncs the directory, and only then returns. A rename cannot be torn. Whatever
// is wrong with the log before that version is damage; whatever is wrong after
// it was never promised to anyone, and is cut off.

import (
	"strconv"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

const (
	logName    = "journal.log"
	draftName  = "journal.new" // the next log, until it is whole
	markPrefix = "acknowledged-"

	// chunkBytes is about how much crosses to or from the host at once.
	chunkBytes = 256 << 10
	// slack spares a small log from being compacted all the time.
	slack = 1 << 20
)

func markName(version uint64) string { return markPrefix + strconv.FormatUint(version, 10) }

// save makes the step from old to next durable, and sets next.log.
func save(call *guest.Call, old, next *state, changed []*entry) (err error) {
	if live := next.index.size; old.log.size > live+live/2+slack {
		next.log, err = compact(call, next)
	} else {
		next.log, err = writeRecord(call, logName, old.log, changed, next.version)
	}
	if err != nil {
		return err
	}
	_, err = call.Files(
		abi.FileOp{Action: abi.FileRename, Name: markName(old.version), To: markName(next.version)},
		abi.FileOp{Action: abi.FileSyncDir},
	)
	return err
}

// compact replaces the log with one whose only record puts every live entry.
// A power cut leaves the old log or the new one, whole.
func compact(call *guest.Call, s *state) (logEnd, error) {
	_, err := call.Files(abi.FileOp{Action: abi.FileAppend, Name: draftName, Data: []byte(header)})
	if err != nil {
		return logEnd{}, err
	}
	end, err := writeRecord(call, draftName, afterHeader(), s.index.entries, s.version)
	if err != nil {
		return logEnd{}, err
	}
	_, err = call.Files(
		abi.FileOp{Action: abi.FileRename, Name: draftName, To: logName},
		abi.FileOp{Action: abi.FileSyncDir},
	)
	return end, err
}

// writeRecord appends a record to a file and syncs it.
func writeRecord(call *guest.Call, name string, end logEnd, entries []*entry, version uint64) (logEnd, error) {
	var buf []byte
	for _, e := range entries {
		if len(buf) >= chunkBytes {
			if _, err := call.Files(abi.FileOp{Action: abi.FileAppend, Name: name, Data: buf}); err != nil {
				return logEnd{}, err
			}
			buf = buf[:0]
		}
		buf = end.encode(buf, line{entry: e})
	}
	buf = end.encode(buf, line{version: version})
	_, err := call.Files(
		abi.FileOp{Action: abi.FileAppend, Name: name, Data: buf},
		abi.FileOp{Action: abi.FileSync, Name: name},
	)
	return end, err
}
