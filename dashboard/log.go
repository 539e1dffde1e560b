package dashboard

import (
	"context"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
)

// A logCard is the end of one attempt's log.
type logCard struct {
	Text     string
	Cut      bool   // the log has more before Text
	Selected string // the attempt that the address asks for; empty for the latest
	Live     bool   // more may come
}

// logOptions select the attempt that an address asks for.
func logOptions(query url.Values) (options weir.LogOptions, err error) {
	if text := query.Get("attempt"); text != "" {
		if options.Attempt, err = strconv.Atoi(text); err != nil {
			err = task.Invalidf("attempt", "must be a number, not %.40q", text)
		}
	}
	return options, err
}

// lineEnds shows each state of a progress bar on a line of its own.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (d *dashboard) logEnd(ctx context.Context, id string, query url.Values) (logCard, error) {
	options, err := logOptions(query)
	if err != nil {
		return logCard{}, err
	}
	options.TailBytes = roomForValue
	var end strings.Builder
	if err := d.q.WriteLogs(ctx, &end, id, options); err != nil {
		return logCard{}, err
	}
	card := logCard{Text: lineEnds.Replace(end.String()), Cut: end.Len() >= roomForValue, Selected: query.Get("attempt")}
	if _, whole, _ := strings.Cut(card.Text, "\n"); card.Cut && len(whole) > roomForValue/2 {
		card.Text = whole // the first line has lost its start
	}
	card.Text = task.Clean(card.Text, math.MaxInt)
	return card, nil
}

// writeLogEnd writes the text of a log's card, for a page that follows it.
func (d *dashboard) writeLogEnd(ctx context.Context, w io.Writer, query url.Values) error {
	card, err := d.logEnd(ctx, query.Get("id"), query)
	if err == nil {
		_, err = io.WriteString(w, card.Text)
	}
	return err
}

// writeLog writes all that is kept of an attempt's log.
func (d *dashboard) writeLog(ctx context.Context, w io.Writer, query url.Values) error {
	options, err := logOptions(query)
	if err != nil {
		return err
	}
	return d.q.WriteLogs(ctx, w, query.Get("id"), options)
}

const plainText = "text/plain; charset=utf-8"

// download serves something that is not a page.
func download(mediaType string, write func(context.Context, io.Writer, url.Values) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		out := &watchedWriter{Writer: w}
		if err := write(r.Context(), out, r.URL.Query()); err != nil && out.begun {
			panic(http.ErrAbortHandler) // too late for a status, and the browser must see that the answer is cut off
		} else if err != nil {
			status, _ := errorPage(err)
			http.Error(w, err.Error(), status)
		}
	}
}

// A watchedWriter notes its first write.
type watchedWriter struct {
	io.Writer
	begun bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(data)
}
