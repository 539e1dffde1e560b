package postgres

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// A param is a value for a statement.
type param struct {
	value    any
	oid      uint32
	typeName string
}

func newParam(value any) param {
	switch value.(type) {
	case int64:
		return param{value, pgtype.Int8OID, "int8"}
	case string:
		return param{value, pgtype.TextOID, "text"}
	case []byte:
		return param{value, pgtype.ByteaOID, "bytea"}
	case []int64:
		return param{value, pgtype.Int8ArrayOID, "int8[]"}
	case []string:
		return param{value, pgtype.TextArrayOID, "text[]"}
	case [][]byte:
		return param{value, pgtype.ByteaArrayOID, "bytea[]"}
	}
	panic(fmt.Sprintf("postgres: no parameter can be a %T", value))
}

// binary returns the value in PostgreSQL's binary format. Arrays carry every
// field of every task, and pgtype would allocate for each element.
func (p param) binary() []byte {
	be := binary.BigEndian
	switch v := p.value.(type) {
	case int64:
		return be.AppendUint64(nil, uint64(v))
	case string:
		return append([]byte{}, v...)
	case []int64:
		buf := arrayHeader(pgtype.Int8OID, len(v), 8*len(v))
		for _, n := range v {
			buf = be.AppendUint64(be.AppendUint32(buf, 8), uint64(n))
		}
		return buf
	case []string:
		buf := arrayHeader(pgtype.TextOID, len(v), totalLength(v))
		for _, text := range v {
			buf = append(be.AppendUint32(buf, uint32(len(text))), text...)
		}
		return buf
	case [][]byte:
		const null = 1<<32 - 1
		buf := arrayHeader(pgtype.ByteaOID, len(v), totalLength(v))
		for _, data := range v {
			if data == nil {
				buf = be.AppendUint32(buf, null)
			} else {
				buf = append(be.AppendUint32(buf, uint32(len(data))), data...)
			}
		}
		return buf
	}
	data, _ := p.value.([]byte)
	return data
}

// arrayHeader starts an array of n elements, with room for size bytes in them.
func arrayHeader(element uint32, n, size int) []byte {
	const dimensions, flags, lowerBound = 1, 0, 1
	buf := make([]byte, 0, 20+4*n+size)
	for _, field := range [...]uint32{dimensions, flags, element, uint32(n), lowerBound} {
		buf = binary.BigEndian.AppendUint32(buf, field)
	}
	return buf
}

func totalLength[T string | []byte](items []T) (n int) {
	for _, item := range items {
		n += len(item)
	}
	return n
}

// length, varies and firstOf take a column: one of the three kinds of slice.
func length(column any) int { return reflect.ValueOf(column).Len() }

// varies reports whether no one value can stand for the column.
func varies(column any) bool {
	switch v := column.(type) {
	case []int64:
		return len(v) == 0 || slices.ContainsFunc(v, func(n int64) bool { return n != v[0] })
	case []string:
		return len(v) == 0 || slices.ContainsFunc(v, func(text string) bool { return text != v[0] })
	}
	v, _ := column.([][]byte)
	return len(v) == 0 || slices.ContainsFunc(v, func(b []byte) bool { return !bytes.Equal(b, v[0]) || (b == nil) != (v[0] == nil) })
}

func firstOf(column any) any { return reflect.ValueOf(column).Index(0).Interface() }
