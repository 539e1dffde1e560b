package tasklog

import (
	"context"
	"math"

	"github.com/go-json-experiment/json"

	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// PageSize is how many chunks are read at a time.
const PageSize = 16

// anywhere is the offset of a stream whose next chunk follows no gap, wherever it starts.
const anywhere = -1

// A cursor is a place in one attempt's log.
type cursor struct {
	attempt int
	query   store.LogQuery
	offsets [task.Stderr + 1]int64 // the next byte that is wanted of each stream
}

func (r *reader) readAttempt(ctx context.Context, attempt, turn int) error {
	c := &cursor{attempt: attempt, query: store.LogQuery{
		After:   store.LogKey{Seq: r.task.Seq, Turn: turn},
		Through: store.LogKey{Seq: r.task.Seq, Turn: turn, Number: math.MaxInt64},
		Stream:  r.Stream, Limit: PageSize,
	}}
	if err := r.seekTail(ctx, c); err != nil {
		return err
	}
	for {
		// All of an attempt's output is stored by the time that it is seen to have ended.
		ended := r.task.RunState.Entries > turn || r.task.State == task.Succeeded
		if err := r.readStored(ctx, c); err != nil {
			return err
		}
		if ended && c.query.After.Number == 0 {
			return r.readResult(ctx, attempt, turn)
		}
		if !ended && r.Follow {
			if err := pace.Sleep(ctx, followEvery); err != nil {
				return err
			}
		}
		// This also notices a prune, which would otherwise look like the end of the log.
		if err := r.reread(ctx, store.Brief); err != nil || ended || !r.Follow {
			return err
		}
	}
}

// seekTail moves c to the first of the last TailBytes bytes, if there are so many.
func (r *reader) seekTail(ctx context.Context, c *cursor) error {
	back, offsets := c.query, [...]int64{task.Stdout: anywhere, task.Stderr: anywhere}
	back.Newest = true
	for left := r.TailBytes; left > 0; {
		chunks, err := r.store.Logs(ctx, back)
		if err != nil || len(chunks) == 0 {
			return err
		}
		for _, chunk := range chunks {
			back.Through.Number = chunk.Number - 1
			offsets[chunk.Stream] = chunk.Offset + int64(max(len(chunk.Data)-left, 0))
			left -= len(chunk.Data)
			if left <= 0 {
				c.query.After.Number, c.offsets = chunk.Number-1, offsets
				return nil
			}
		}
	}
	return nil
}

// readStored yields the chunks after c.
func (r *reader) readStored(ctx context.Context, c *cursor) error {
	for {
		chunks, err := r.store.Logs(ctx, c.query)
		if err != nil {
			return err
		}
		for _, chunk := range chunks {
			if !r.yield(c.pass(chunk), nil) {
				return errEnough
			}
		}
		if len(chunks) < c.query.Limit {
			return nil
		}
		if c.query.Buffer == nil {
			c.query.Buffer = make([]byte, PageSize*store.MaxLogChunk)
		}
	}
}

// pass moves c past the chunk, and returns the part of it that is wanted.
func (c *cursor) pass(chunk store.LogChunk) Piece {
	piece, wanted := Piece{LogChunk: chunk, Attempt: c.attempt}, c.offsets[chunk.Stream]
	switch {
	case wanted > chunk.Offset:
		piece.Offset, piece.Data = wanted, chunk.Data[min(wanted-chunk.Offset, int64(len(chunk.Data))):]
	case wanted != anywhere:
		piece.Omitted = chunk.Offset - wanted
	}
	c.query.After, c.offsets[chunk.Stream] = chunk.LogKey, chunk.Offset+int64(len(chunk.Data))
	return piece
}

// A commandResult is the result of a command. In format 1, no other output was stored.
type commandResult struct {
	ExitCode  *int   `json:"exitCode"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Truncated bool   `json:"truncated"` // one of the two has lost its start
}

// readResult yields the output in the result of an attempt that has ended and has no log.
func (r *reader) readResult(ctx context.Context, attempt, turn int) error {
	data, err := r.resultOf(ctx, turn)
	var result commandResult
	if err != nil || json.Unmarshal(data, &result) != nil || result.ExitCode == nil {
		return err
	}
	const keptInResult = 16 << 10
	texts := [...]string{task.Stdout: result.Stdout, task.Stderr: result.Stderr}
	cutAt := min(keptInResult, max(len(result.Stdout), len(result.Stderr)))
	if r.Stream != 0 {
		texts[task.Stdout+task.Stderr-r.Stream] = ""
	}
	skip := 0
	if r.TailBytes > 0 {
		skip = len(texts[task.Stdout]) + len(texts[task.Stderr]) - r.TailBytes
	}
	for stream, text := range texts {
		start := min(max(skip, 0), len(text))
		skip -= len(text)
		piece := Piece{Attempt: attempt, LogChunk: store.LogChunk{Stream: task.Stream(stream), Offset: int64(start), Data: []byte(text[start:])}}
		if result.Truncated && len(text) >= cutAt && start == 0 {
			piece.Omitted = UnknownGap
		}
		if len(piece.Data) > 0 && !r.yield(piece, nil) {
			return errEnough
		}
	}
	return nil
}

func (r *reader) resultOf(ctx context.Context, turn int) ([]byte, error) {
	if turn == r.task.RunState.Entries {
		err := r.reread(ctx, store.Full)
		return r.task.Result, err
	}
	history, err := r.history(ctx)
	if err != nil {
		return nil, err
	}
	return history[turn].Output, nil
}
