package archive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"

	"github.com/weirqueue/weir/internal/strictjson"
	"github.com/weirqueue/weir/internal/task"
)

// readLine returns the next line, which is good until the next read. It keeps a
// long one in pieces and measures them, so that a refusal costs only what has been read.
func readLine(in *bufio.Reader) ([]byte, error) {
	piece, err := in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return piece, err
	}
	meter := strictjson.Meter{Depth: 2, Check: checkSize}
	var pieces [][]byte
	for length := len(piece); length <= maxLine; length += len(piece) {
		if err := meter.Measure(piece); err != nil {
			return nil, err
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.Join(append(pieces, piece), nil), err
		}
		pieces = append(pieces, bytes.Clone(piece))
		piece, err = in.ReadSlice('\n')
	}
	return nil, fmt.Errorf("this line is over the limit of %d MiB", maxLine>>20)
}

// checkSize refuses a field of a record that no store could have held.
func checkSize(f *strictjson.Field) error {
	const small, shortestEntry = 8 << 20, 32
	size, limit := f.Size+f.Space, small
	switch f.Name {
	case "payload", "result":
		limit = task.LargestPayload
	case "value":
		limit = largestDoc
	case "history":
		if f.Commas*shortestEntry > f.Size {
			return task.Invalidf(f.Name, `has entries without "outcome" and "endedAt"`)
		}
		if f.ItemSize > task.LargestPayload+small {
			return task.Invalidf(f.Name, "has an entry that is too large")
		}
		size = f.Space
	}
	if size > limit {
		return f.TooLarge(limit)
	}
	return nil
}
