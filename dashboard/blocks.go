package dashboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirqueue/weir/internal/task"
)

// How many bytes of a value a page shows.
const (
	roomForValue  = 64 << 10
	roomInHistory = 8 << 10
)

// A block is some of a user's text.
type block struct {
	Label, Text string
	Cut         bool
}

func textBlocks(label, text string, room int) []block {
	if text == "" {
		return nil
	}
	shown := task.Clean(strings.ReplaceAll(text, "\r\n", "\n"), room)
	return []block{{label, shown, len(shown) > room}}
}

func jsonBlocks(value json.RawMessage, room int) []block {
	if string(value) == "null" {
		return nil
	}
	return textBlocks("", indented(value, room), room)
}

// indented copies tokens, so numbers keep their digits. It gives up, and
// leaves the value as it is, once the indentation takes too much room.
func indented(value []byte, room int) string {
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewReader(value), task.AnyPayload)
	enc := jsontext.NewEncoder(&out, task.AnyPayload, jsontext.WithIndent("  "))
	for enc.OutputOffset() <= int64(room) {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return strings.TrimSpace(out.String())
		}
		if err != nil || enc.WriteToken(token) != nil {
			break
		}
	}
	return string(value)
}

// outputBlocks shows the value, and then what a command printed, or a server answered, as the text that it was.
func outputBlocks(value json.RawMessage, room int) (blocks []block) {
	var streams struct{ Stdout, Stderr, Body string }
	if json.Unmarshal(value, &streams) == nil {
		blocks = append(blocks, textBlocks("Standard output", streams.Stdout, room)...)
		blocks = append(blocks, textBlocks("Standard error", streams.Stderr, room)...)
		blocks = append(blocks, textBlocks("Body", streams.Body, room)...)
	}
	return append(jsonBlocks(value, room), blocks...)
}
