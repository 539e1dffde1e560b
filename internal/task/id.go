package task

import (
	"strconv"
	"strings"
)

// FormatID returns name or, without one, a generated id. That holds the seq,
// so it needs no index, and the nonce, so no other store's task shares it.
func FormatID(name string, seq, nonce int64) string {
	if name != "" {
		return name
	}
	id := strconv.AppendInt(make([]byte, 0, 32), seq, 36)
	return string(strconv.AppendInt(append(id, '-'), nonce, 36))
}

// ParseID returns the seq in what looks like a generated id.
func ParseID(id string) (seq int64, ok bool) {
	head, tail, _ := strings.Cut(id, "-")
	if len(tail) != nonceDigits {
		return 0, false
	}
	seq, err := strconv.ParseInt(head, 36, 64)
	return seq, err == nil
}

const (
	nonceDigits = 12
	nonceMin    = 131_621_703_842_267_136 // 36^11
)

// NewNonce turns random bits into a nonce, which always has twelve digits in base 36.
func NewNonce(random uint64) int64 { return nonceMin + int64(random%(35*nonceMin)) }
