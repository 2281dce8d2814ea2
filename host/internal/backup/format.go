// Package backup copies an embedded ledger into one file, and puts it back.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A backup is
//
//	"holdfast backup 1" and a line feed
//	the manifest, as one line of JSON
//	the bytes of each file that it lists
//	the tag (32 bytes): the store's own digest of the SHA-256 of all that is above
//	the checksum (32): the SHA-256 of all that is above, with the tag
//
// Anyone can check the checksum. Only with the root key can anyone make the tag.
const (
	magic   = "holdfast backup "
	version = 1

	maxManifest = 1 << 20
	trailerSize = 2 * sha256.Size
)

type manifest struct {
	TakenAt time.Time `json:"taken_at"`
	Ledger  string    `json:"ledger"`
	Files   []member  `json:"files"`
}

// A member is a file, by its path in a data directory.
type member struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

func (m *manifest) header() ([]byte, error) {
	line, err := json.Marshal(m)
	return fmt.Appendf(nil, "%s%d\n%s\n", magic, version, line), err
}

func (m *manifest) describe(headerSize int) api.Backup {
	b := api.Backup{TakenAt: m.TakenAt, Ledger: m.Ledger, Bytes: int64(headerSize) + trailerSize}
	for _, file := range m.Files {
		b.Bytes += file.Size
	}
	return b
}

func tagOf(st *store.Store, sum []byte) []byte { return st.Digest("backup", string(sum)) }

func encode(w io.Writer, header []byte, files []member, from fs.FS, st *store.Store) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	if _, err := summed.Write(header); err != nil {
		return err
	}
	for _, file := range files {
		f, err := from.Open(file.Path)
		if err != nil {
			return err
		}
		_, err = io.CopyN(summed, f, file.Size)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	if _, err := summed.Write(tagOf(st, sum.Sum(nil))); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

// A decoded is a backup that is whole, though its tag has yet to be checked.
type decoded struct {
	api.Backup
	sum, tag []byte
}

var (
	errForeign = errors.New("the file is not a Holdfast backup; give one that `holdfast backup` wrote")
	errShort   = errors.New("the backup is cut short; copy it again, or use another")
	errDamaged = errors.New("the backup is damaged or was altered; copy it again, or use another")
)

// decode reads a backup to its end. It has each file read by keep, which can trust nothing of it until decode has returned.
func decode(r io.Reader, keep func(member, io.Reader) error) (decoded, error) {
	in, sum := bufio.NewReaderSize(r, maxManifest), sha256.New()
	m, header, err := decodeHeader(in)
	if err != nil {
		return decoded{}, shortAtEOF(err)
	}
	sum.Write(header)
	for _, file := range m.Files {
		if file.Size < 0 {
			return decoded{}, errDamaged
		}
		if err := keep(file, io.TeeReader(in, sum)); err != nil {
			return decoded{}, shortAtEOF(err)
		}
	}
	trailer := make([]byte, trailerSize)
	if _, err := io.ReadFull(in, trailer); err != nil {
		return decoded{}, shortAtEOF(err)
	}
	d := decoded{Backup: m.describe(len(header)), sum: sum.Sum(nil), tag: trailer[:sha256.Size]}
	sum.Write(d.tag)
	switch _, err := in.ReadByte(); {
	case err == nil || !bytes.Equal(sum.Sum(nil), trailer[sha256.Size:]):
		return decoded{}, errDamaged
	case !errors.Is(err, io.EOF):
		return decoded{}, err
	}
	return d, nil
}

func decodeHeader(in *bufio.Reader) (m manifest, header []byte, _ error) {
	if start, err := in.Peek(len(magic)); err != nil && !errors.Is(err, io.EOF) {
		return m, nil, err
	} else if string(start) != magic {
		return m, nil, errForeign
	}
	line, err := in.ReadSlice('\n')
	if err != nil {
		return m, nil, err
	}
	switch n, _ := strconv.Atoi(strings.TrimSpace(string(line[len(magic):]))); {
	case n > version:
		return m, nil, fmt.Errorf("the backup has format %d, and this Holdfast reads up to %d; upgrade Holdfast", n, version)
	case n != version:
		return m, nil, errDamaged
	}
	header = bytes.Clone(line)
	if line, err = in.ReadSlice('\n'); err != nil {
		return m, nil, err
	}
	if json.Unmarshal(line, &m) != nil {
		return m, nil, errDamaged
	}
	return m, append(header, line...), nil
}

func shortAtEOF(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errShort
	case errors.Is(err, bufio.ErrBufferFull):
		return errDamaged
	}
	return err
}
