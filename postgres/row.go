package postgres

import (
	"bytes"
	"fmt"
)

// A row is one that either pgx or database/sql has read.
type row interface{ Scan(dest ...any) error }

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
