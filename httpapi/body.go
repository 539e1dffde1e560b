package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirqueue/weir/internal/strictjson"
	"github.com/weirqueue/weir/internal/task"
)

const (
	plainJSON   = "application/json"
	problemJSON = "application/problem+json"
)

// lenientJSON also accepts text that is not valid Unicode.
var lenientJSON = json.JoinOptions(task.AnyPayload, jsontext.AllowInvalidUTF8(true))

// read returns the request's body, which is JSON whatever its Content-Type says.
func (a *API) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	const maxReserved = 64 << 10 // before any of the body has arrived
	var buf bytes.Buffer
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= a.maxBody {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTime)) // else the server's applies
		buf.Grow(int(min(r.ContentLength, maxReserved)) + bytes.MinRead)
		_, err = buf.ReadFrom(http.MaxBytesReader(w, r.Body, a.maxBody))
	}
	if err == nil {
		return buf.Bytes(), nil
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, problemf(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", a.maxBody)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, problemf(http.StatusRequestTimeout, "the body did not arrive within %v", transferTime)
	}
	return nil, problemf(http.StatusBadRequest, "reading the body: %v", err)
}

// readAs reads and decodes the request's body.
func readAs[T any](a *API, w http.ResponseWriter, r *http.Request) (v T, err error) {
	data, err := a.read(w, r)
	if err != nil {
		return v, err
	}
	return decode[T](data)
}

// decode reads an object by the rules of a task file.
func decode[T any](data []byte) (v T, err error) {
	if err = strictjson.Measure(data, checkLength); err == nil {
		v, err = strictjson.Decode[T](data, "")
	}
	return v, decodeProblem(data, err)
}

// checkLength refuses a long array before it is decoded. A result is never decoded.
func checkLength(f *strictjson.Field) error {
	if f.Commas >= maxItems && f.Name != "result" {
		return task.Invalidf(f.Name, "has too many items")
	}
	return nil
}

// decodeProblem gives 400 if data is not JSON, and 422 if only its content is wrong.
func decodeProblem(data []byte, err error) error {
	if err == nil {
		return nil
	}
	if syntax := json.Unmarshal(data, new(jsontext.Value), task.AnyPayload); syntax != nil {
		return notJSON(syntax)
	}
	return problemf(http.StatusUnprocessableEntity, "%v", err)
}

func notJSON(err error) error {
	return problemf(http.StatusBadRequest, "the body is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
}

// write answers with v. It returns an error only if nothing was sent.
func write[T any](w http.ResponseWriter, status int, mediaType string, v T) error {
	data, err := json.Marshal(v, lenientJSON)
	if err == nil {
		send(w, status, mediaType, append(data, '\n'))
	}
	return err
}

func send(w http.ResponseWriter, status int, mediaType string, data []byte) {
	w.Header()["Content-Type"] = []string{mediaType}
	w.WriteHeader(status)
	_, _ = w.Write(data) // the client has gone
}

// extendWriteDeadline leaves time to answer after a wait. Otherwise the server's
// WriteTimeout could pass during the wait, and claimed tasks would never arrive.
func extendWriteDeadline(w http.ResponseWriter, wait time.Duration) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wait + transferTime)) // else the server's applies
}

// A stream is an answer that is sent in pieces. It may be silent for any time, but the client must keep up.
type stream struct {
	w     http.ResponseWriter
	begun bool
	// permit is set for a stream that may outlast its token. It is asked again each second.
	permit    func() error
	permitted time.Time
}

func writeStream(w http.ResponseWriter, mediaType string, fill func(*stream) error) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds pieces back
	out := &stream{w: w}
	if err := fill(out); err != nil && out.begun {
		panic(http.ErrAbortHandler) // too late for a status, and the client must see that the answer is cut off
	} else if err != nil {
		writeProblem(w, err)
	}
}

func (s *stream) Write(data []byte) (int, error) {
	if s.permit != nil && time.Since(s.permitted) >= time.Second {
		if err := s.permit(); err != nil {
			return 0, err
		}
		s.permitted = time.Now()
	}
	s.begun = true
	control := http.NewResponseController(s.w)
	extendWriteDeadline(s.w, 0)
	n, err := s.w.Write(data)
	if err := cmp.Or(err, control.Flush()); err != nil {
		return n, err
	}
	_ = control.SetWriteDeadline(time.Time{}) // else the server's applies
	return n, nil
}
