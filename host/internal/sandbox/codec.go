package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/tinylib/msgp/msgp"
)

// A codec is the encoding of a calling convention.
type codec interface {
	// encode may reuse buf's storage.
	encode(buf []byte, message msgp.Marshaler) ([]byte, error)
	// decode keeps no reference to data, which is not trusted. It refuses a
	// message whose arrays hold more than maxElements in all, since one byte
	// of input can stand for a whole struct.
	decode(data []byte, message msgp.Unmarshaler, maxElements int) error
}

const (
	// maxDepth is far beyond any message, and leaves room for newer fields.
	maxDepth = 64
	// elementBytes is about what one decoded array element costs the host.
	elementBytes = 64
)

var (
	errTooDeep = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errTooMany = errors.New("it has more elements than fit in limits.plugin_memory")
)

type msgpackCodec struct{}

func (msgpackCodec) encode(buf []byte, message msgp.Marshaler) ([]byte, error) {
	return message.MarshalMsg(buf[:0])
}

func (msgpackCodec) decode(data []byte, message msgp.Unmarshaler, maxElements int) error {
	// The generated code allocates whatever an array's header claims.
	rest, err := skipMsgpack(data, maxDepth, &maxElements)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return fmt.Errorf("%d bytes follow the message", len(rest))
	}
	_, err = message.UnmarshalMsg(data)
	return err
}

// skipMsgpack is msgp.Skip with limits on depth and on array elements.
func skipMsgpack(data []byte, depth int, elements *int) (rest []byte, err error) {
	var size uint32
	var values int64
	switch msgp.NextType(data) {
	case msgp.MapType:
		size, rest, err = msgp.ReadMapHeaderBytes(data)
		values = 2 * int64(size)
	case msgp.ArrayType:
		size, rest, err = msgp.ReadArrayHeaderBytes(data)
		if values = int64(size); values > int64(*elements) {
			return nil, errTooMany
		}
		*elements -= int(size)
	default:
		return msgp.Skip(data)
	}
	if depth == 0 {
		return nil, errTooDeep
	}
	for ; values > 0 && err == nil; values-- {
		rest, err = skipMsgpack(rest, depth-1, elements)
	}
	return rest, err
}

type jsonCodec struct{}

func (jsonCodec) encode(buf []byte, message msgp.Marshaler) ([]byte, error) {
	out := bytes.NewBuffer(buf[:0])
	// The legacy rule omits the same fields as MessagePack does.
	err := json.MarshalWrite(out, message, jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowInvalidUTF8(true))
	return out.Bytes(), err
}

func (jsonCodec) decode(data []byte, message msgp.Unmarshaler, maxElements int) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	for {
		parent, _ := dec.StackIndex(dec.StackDepth())
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return json.Unmarshal(data, message)
		}
		if err != nil {
			return err
		}
		if parent == '[' && token.Kind() != ']' {
			maxElements--
		}
		if maxElements < 0 {
			return errTooMany
		}
		if dec.StackDepth() > maxDepth {
			return errTooDeep
		}
	}
}
