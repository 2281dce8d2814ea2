package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

const (
	logInfo = 0 // on the scale of log/slog
	remedy  = "restore the ledger's whole directory from a backup"
)

// restore reads the files, whatever state a crash left them in, and makes what
// it read durable. If they are damaged, it changes nothing.
func restore(call *guest.Call) (*state, error) {
	dir, err := survey(call)
	if err != nil {
		return nil, err
	}
	s, stop := new(state), logEnd{}
	if dir.hasLog {
		log := bufio.NewReaderSize(&logReader{call: call}, int(min(dir.logSize, maxLine)))
		if s, stop, err = replay(log); err != nil {
			return nil, err
		}
	}

	hasMark, tail := len(dir.marks) > 0, dir.logSize-s.log.offset
	switch {
	case hasMark && !dir.hasLog:
		return nil, abi.Errorf(abi.Invalid, "%s is missing; %s", logName, remedy)
	case s.version < dir.acknowledged:
		return nil, abi.Errorf(abi.Invalid, "%s is damaged or cut short at line %d, byte %d: it is sound up to version %d, which ends at byte %d, but version %d was acknowledged; %s",
			logName, stop.lines+1, stop.offset, s.version, s.log.offset, dir.acknowledged, remedy)
	case !hasMark && tail > 0:
		return nil, abi.Errorf(abi.Invalid, "%s is damaged or cut short at line %d, byte %d, and there is no %sVERSION file to say whether that part was acknowledged; %s",
			logName, stop.lines+1, stop.offset, markPrefix, remedy)
	case tail > 0:
		call.Log(logInfo, fmt.Sprintf("cutting a torn record, never acknowledged, from %s: %d bytes at byte %d", logName, tail, s.log.offset))
	}
	if err := settle(call, dir, s); err != nil {
		return nil, err
	}
	return s, nil
}

// settle leaves a durable log that holds s and no more, and one mark to match.
func settle(call *guest.Call, dir directory, s *state) error {
	_, err := call.Files(abi.FileOp{Action: abi.FileRemove, Name: draftName})
	if err != nil {
		return err
	}
	if len(dir.marks) == 0 || s.version > dir.acknowledged {
		// Only the mark proves that a record was synced. One whose sync failed
		// can still be read, but no later sync will save it: it must be written again.
		s.log, err = compact(call, s)
	} else {
		// This needs no free space, so a full disk can still be read.
		_, err = call.Files(
			abi.FileOp{Action: abi.FileTruncate, Name: logName, Size: s.log.offset},
			abi.FileOp{Action: abi.FileSync, Name: logName},
		)
	}
	if err != nil {
		return err
	}

	mark := markName(s.version)
	ops := []abi.FileOp{{Action: abi.FileAppend, Name: mark}}
	if len(dir.marks) > 0 {
		ops = nil // renaming the old one leaves no moment without a mark
	}
	for _, old := range dir.marks {
		ops = append(ops, abi.FileOp{Action: abi.FileRename, Name: old, To: mark})
	}
	_, err = call.Files(append(ops, abi.FileOp{Action: abi.FileSyncDir})...)
	return err
}

// A directory is what the files' names and sizes say.
type directory struct {
	hasLog  bool
	logSize int64
	// There is one mark, unless the directory is new or was put together by hand.
	marks        []string
	acknowledged uint64 // by the highest mark
}

func survey(call *guest.Call) (dir directory, err error) {
	listed, err := call.Files(abi.FileOp{Action: abi.FileList})
	if err != nil {
		return dir, err
	}
	stranger := ""
	for _, f := range listed[0].Files {
		version, _ := strconv.ParseUint(strings.TrimPrefix(f.Name, markPrefix), 10, 64)
		switch f.Name {
		case logName:
			dir.hasLog, dir.logSize = true, f.Size
		case markName(version):
			dir.marks, dir.acknowledged = append(dir.marks, f.Name), max(dir.acknowledged, version)
		case draftName:
		default:
			stranger = f.Name
		}
	}
	if !dir.hasLog && stranger != "" {
		return dir, abi.Errorf(abi.Invalid, "the ledger's directory holds %s but no %s; to start an empty journal, move it away", stranger, logName)
	}
	return dir, nil
}

// replay adds up the log's whole records. It also returns where its sound lines stop.
func replay(r *bufio.Reader) (s *state, stop logEnd, err error) {
	if err := readHeader(r); err != nil {
		return nil, stop, err
	}
	stop = afterHeader()
	s = &state{log: stop}
	all := changes{}
	var record []*entry
	for {
		text, err := readLine(r)
		if err != nil {
			return nil, stop, err
		}
		switch l, ok := stop.decode(text); {
		case !ok:
			s.index = index{}.with(all.sorted())
			return s, stop, nil
		case l.entry != nil:
			record = append(record, l.entry)
		default:
			for _, e := range record {
				all.add(e)
			}
			record, s.version, s.log = nil, l.version, stop
		}
	}
}

func readHeader(r *bufio.Reader) error {
	text, err := readLine(r)
	if err != nil || string(text) == header {
		return err
	}
	if format, _ := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(string(text), headerPrefix))); format > 1 {
		return abi.Errorf(abi.Unsupported, "%s says at line 1, byte 0 that it has format %d, and this plugin reads format 1; use a newer Holdfast", logName, format)
	}
	return abi.Errorf(abi.Invalid, "%s is damaged at line 1, byte 0, or is not a journal; %s", logName, remedy)
}

// readLine returns an unfinished or overlong line as far as it goes, for decode
// to refuse. Its error is for a failed read, which must not pass for a torn record.
func readLine(r *bufio.Reader) ([]byte, error) {
	text, err := r.ReadSlice('\n')
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		err = nil
	}
	return text, err
}

// A logReader reads the log from its start.
type logReader struct {
	call   *guest.Call
	offset int64
}

func (r *logReader) Read(p []byte) (int, error) {
	read, err := r.call.Files(abi.FileOp{Action: abi.FileRead, Name: logName, Offset: r.offset, Size: int64(min(len(p), chunkBytes))})
	if err != nil {
		return 0, err
	}
	data := read[0].Data
	if len(data) == 0 {
		err = io.EOF
	}
	r.offset += int64(len(data))
	return copy(p, data), err
}
