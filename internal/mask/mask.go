// Package mask hides credentials in what Weir shows.
package mask

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirqueue/weir/internal/task"
)

// Hidden stands where a credential was.
const Hidden = "***"

var (
	userinfo = regexp.MustCompile(`(://)[^/?#\s"]+@`)
	// Chat services put the secret of a webhook in its path.
	hookPath = regexp.MustCompile(`(://(?:hooks\.[^/\s"]+/[^/\s"]+/|[^/\s"]+/api/webhooks/|api\.telegram\.org/bot))[^\s"?]+`)
	header   = regexp.MustCompile(`(?i)\b((?:authorization|cookie|x-api-key|x-auth-token): *)[^\r\n"']+`)
	// Headers are hidden unless they are known to be harmless.
	plainHeader = regexp.MustCompile(`(?i)^(accept(-.+)?|content-.+|user-agent|cache-control|host|idempotency-key|traceparent|[\w-]+-version)$`)
	// So are variables.
	plainVariable = regexp.MustCompile(`^(PATH|HOME|TMPDIR|TZ|LANG|LC_[A-Z]+|SHELL|LOGNAME)$`)
)

// SecretHeader reports whether the value of a header may be a credential.
func SecretHeader(name string) bool { return !plainHeader.MatchString(name) && !namesID(name) }

// SecretVariable reports whether the value of an environment variable may be a credential.
func SecretVariable(name string) bool { return !plainVariable.MatchString(name) && !namesID(name) }

// IsCredential reports whether a variable is surely a credential, by its name or by the look of its value.
func IsCredential(name, value string) bool {
	return SecretVariable(name) && (isCredentialName(nameWords(name)) || looksRandom(value) || Text(value) != value)
}

// Text hides the credentials of the URLs, header lines and command lines in text.
func Text(text string) string {
	if strings.Contains(text, "://") {
		text = userinfo.ReplaceAllString(text, "${1}"+Hidden+"@")
		text = hookPath.ReplaceAllString(text, "${1}"+Hidden)
		text = hideQueries(text)
	}
	if strings.Contains(text, ":") {
		text = header.ReplaceAllString(text, "${1}"+Hidden)
	}
	return commandLine(text)
}

// Payload hides the credentials in the payload of an exec or http task: in
// URLs and arguments, and the values in "env" and "headers". Weir does not know what other
// types' payloads mean, and returns them as they are.
func Payload(taskType string, payload []byte) []byte {
	if taskType != task.TypeExec && taskType != task.TypeHTTP || len(payload) == 0 {
		return payload
	}
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewReader(payload), task.AnyPayload)
	enc := jsontext.NewEncoder(&out, task.AnyPayload)
	var at position
	for {
		token, err := dec.ReadToken()
		if err == nil {
			err = enc.WriteToken(at.hide(dec, token))
		}
		if err != nil {
			return bytes.TrimSpace(out.Bytes()) // the end: stored payloads are valid
		}
	}
}

// A position tracks where in a payload the decoder is. Asking the decoder
// would copy a long name for each value under it.
type position struct {
	field  string
	secret bool
	before string // the last argument
}

func (p *position) hide(dec *jsontext.Decoder, token jsontext.Token) jsontext.Token {
	if token.Kind() != '"' && token.Kind() != '0' {
		return token
	}
	if kind, read := dec.StackIndex(dec.StackDepth()); kind == '{' && read%2 == 1 {
		p.enter(dec.StackDepth(), token.String())
		return token
	}
	switch {
	case p.secret:
		return jsontext.String(Hidden)
	case p.field == "argv":
		arg, before := token.String(), p.before
		p.before = arg
		if shown := argument(before, arg); shown != arg {
			return jsontext.String(shown)
		}
	case token.Kind() == '"':
		return jsontext.String(Text(token.String()))
	}
	return token
}

func (p *position) enter(depth int, name string) {
	switch {
	case depth == 1:
		p.field, p.secret = name, name == "env" || name == "headers"
	case depth == 2 && p.field == "headers":
		p.secret = SecretHeader(name)
	case depth == 2 && p.field == "env":
		p.secret = SecretVariable(name)
	}
}

// A Writer hides secrets as [Values] does, even one that is split between two writes.
type Writer struct {
	to      io.Writer
	secrets []string
	held    string // the end of what was written, which may be the start of a secret
}

// NewWriter returns a Writer that passes its text on to another.
func NewWriter(to io.Writer, secrets []string) *Writer {
	w := &Writer{to: to}
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) >= shortestSecret {
			w.secrets = append(w.secrets, secret)
		}
	}
	return w
}

func (w *Writer) Write(data []byte) (int, error) {
	if w.secrets == nil {
		return w.to.Write(data)
	}
	text := w.held + string(data)
	safe := w.safeLength(text)
	w.held = text[safe:]
	if _, err := io.WriteString(w.to, Values(text[:safe], w.secrets)); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Flush passes on what was held back, once nothing more will be written.
func (w *Writer) Flush() error {
	text := w.held
	w.held = ""
	_, err := io.WriteString(w.to, Values(text, w.secrets))
	return err
}

// safeLength is how much of text can be masked without knowing what follows.
func (w *Writer) safeLength(text string) int {
	safe := len(text)
	for _, secret := range w.secrets {
		for start := max(len(text)-len(secret)+1, 0); start < safe; start++ {
			if strings.HasPrefix(secret, text[start:]) {
				safe = start
			}
		}
	}
	// The end of a whole secret can look like the start of another.
	for _, secret := range w.secrets {
		from := max(safe-len(secret)+1, 0)
		if i := strings.Index(text[from:], secret); i >= 0 && from+i < safe {
			safe = from + i + len(secret)
		}
	}
	return safe
}

// shortestSecret keeps values such as "1" and "on" from garbling the text.
const shortestSecret = 4

// Values hides each of the secrets wherever text repeats it. It reorders secrets.
func Values(text string, secrets []string) string {
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, Hidden)
		}
	}
	return text
}
