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

func oidsOf(params []param) []uint32 { return column(params, func(p param) uint32 { return p.oid }) }

// encode returns the values in PostgreSQL's binary format. Arrays carry a field
// of every task, and pgtype would allocate for each element.
func encode(params []param) [][]byte {
	be := binary.BigEndian
	numbers := make([]byte, 0, 8*len(params))
	return column(params, func(p param) []byte {
		switch v := p.value.(type) {
		case int64:
			numbers = be.AppendUint64(numbers, uint64(v))
			return numbers[len(numbers)-8:]
		case string:
			return append([]byte{}, v...)
		case []int64:
			buf := arrayHeader(pgtype.Int8OID, len(v), 8*len(v))
			for _, n := range v {
				buf = be.AppendUint64(be.AppendUint32(buf, 8), uint64(n))
			}
			return buf
		case []string:
			return encodeArray(pgtype.TextOID, v, func(string) bool { return false })
		case [][]byte:
			return encodeArray(pgtype.ByteaOID, v, func(data []byte) bool { return data == nil })
		}
		data, _ := p.value.([]byte)
		return data
	})
}

func encodeArray[T string | []byte](element uint32, items []T, isNull func(T) bool) []byte {
	const null = 1<<32 - 1
	size := 0
	for _, item := range items {
		size += len(item)
	}
	buf := arrayHeader(element, len(items), size)
	for _, item := range items {
		if isNull(item) {
			buf = binary.BigEndian.AppendUint32(buf, null)
		} else {
			buf = append(binary.BigEndian.AppendUint32(buf, uint32(len(item))), item...)
		}
	}
	return buf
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

// A binaryRow is a row as the server sent it. pgx would work out anew, for each
// statement, how to read each column.
type binaryRow [][]byte

func (r binaryRow) Scan(dest ...any) error {
	for i, value := range r {
		switch d := dest[i].(type) {
		case *[]byte:
			*d = bytes.Clone(value)
		case *string:
			*d = string(value)
		case *bool:
			*d = decodeInt(value) != 0
		case *int:
			*d = int(decodeInt(value))
		case *int64:
			*d = decodeInt(value)
		default:
			return fmt.Errorf("no column can be read into a %T", d)
		}
	}
	return nil
}

// decodeInt reads an integer of any width, and null as zero.
func decodeInt(value []byte) (n int64) {
	for _, b := range value {
		n = n<<8 | int64(b)
	}
	spare := 64 - 8*len(value)
	return n << spare >> spare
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
