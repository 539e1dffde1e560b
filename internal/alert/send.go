package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/weirqueue/weir/internal/envvar"
)

// A Sender delivers an alert.
type Sender func(context.Context, Alert) error

func (a *Alert) json() *bytes.Reader {
	data, _ := json.Marshal(a) // it holds nothing that JSON cannot
	return bytes.NewReader(append(data, '\n'))
}

// Command runs argv in dir, with the alert as a line of JSON on standard input,
// and its text in WEIR_ALERT. What it complains of goes to this process's stderr.
func Command(argv []string, dir string) Sender {
	return func(ctx context.Context, a Alert) error {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = dir, a.json(), os.Stderr, time.Second
		cmd.Env = append(slices.DeleteFunc(cmd.Environ(), envvar.IsToken), "WEIR_ALERT="+a.Text)
		return cmd.Run()
	}
}

// Webhook posts the alert as JSON. It follows no redirect, which would turn the POST into a GET.
func Webhook(address string, headers map[string]string) Sender {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, a Alert) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, a.json())
		if err != nil {
			return withoutURL(err)
		}
		request.Close = true // alerts are too rare to keep a connection for
		request.Header.Set("Content-Type", "application/json")
		for name, value := range headers {
			request.Header.Set(name, value)
		}
		response, err := client.Do(request)
		if err != nil {
			return withoutURL(err)
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("HTTP %d", response.StatusCode)
		}
		return nil
	}
}

// withoutURL keeps the address, which is often the secret, out of the log.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
