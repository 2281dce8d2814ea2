package files

import (
	"regexp"

	"github.com/holdfast/holdfast/abi"
)

// These are the names that mean the same on every system: no two differ only by
// case or by a final dot, and none is a device.
var (
	plainName  = regexp.MustCompile(`^[a-z0-9_-]([a-z0-9._-]{0,62}[a-z0-9_-])?$`)
	deviceName = regexp.MustCompile(`^(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)`)
)

func checkName(name string) *abi.Error {
	if !plainName.MatchString(name) || deviceName.MatchString(name) {
		return abi.Errorf(abi.Denied, "%.80q is not a plain file name in the ledger's directory: "+
			"use 1 to 64 of a-z, 0-9, '.', '_' and '-', with no dot at either end, and no Windows device name", name)
	}
	return nil
}

// checkBatch refuses what is wrong whatever the directory holds, so that no
// part of such a batch runs.
func checkBatch(batch *abi.Files) *abi.Error {
	switch {
	case batch == nil:
		return abi.Errorf(abi.Invalid, `the request has no "files" field`)
	case len(batch.Ops) > abi.MaxFileOps:
		return abi.Errorf(abi.TooLarge, "a batch may have %d file operations, not %d", abi.MaxFileOps, len(batch.Ops))
	}
	toRead := int64(abi.MaxFileRead)
	for _, op := range batch.Ops {
		if err := checkOp(op); err != nil {
			return err
		}
		if op.Action != abi.FileRead {
			continue
		}
		if toRead -= op.Size; toRead < 0 {
			return abi.Errorf(abi.TooLarge, "a batch may read %d bytes in all", abi.MaxFileRead)
		}
	}
	return nil
}

func checkOp(op abi.FileOp) *abi.Error {
	switch op.Action {
	case abi.FileList, abi.FileSyncDir:
		return nil
	case abi.FileRename:
		if err := checkName(op.To); err != nil {
			return err
		}
	case abi.FileRead, abi.FileTruncate:
		if op.Offset < 0 || op.Size < 0 {
			return abi.Errorf(abi.Invalid, "%s: an offset or size cannot be negative", op.Action)
		}
	case abi.FileAppend, abi.FileRemove, abi.FileSync:
	default:
		return abi.Errorf(abi.Unsupported, "this host does not support the file action %.80q", op.Action)
	}
	return checkName(op.Name)
}
