package config

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/bind"
)

// An Error says where a file is wrong.
type Error struct {
	File string
	Line int
	Key  string // empty if the file is not TOML
	Err  error
}

func (e *Error) Error() string {
	if e.Key == "" {
		return fmt.Sprintf("%s, line %d: %v", e.File, e.Line, e.Err)
	}
	return fmt.Sprintf("%s, line %d: %s: %v", e.File, e.Line, e.Key, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// A key is the names that lead to a setting.
type key = bind.Key

// bindError places an error of [bind.Table], and adds advice for the usual mistakes.
func (f *File) bindError(wrong *bind.Error) error {
	k := wrong.Key
	general, _ := bind.KeysOf(reflect.TypeFor[General]())
	switch unknown, ok := errors.AsType[*bind.UnknownError](wrong.Err); {
	case ok && len(k) > 1 && slices.Contains(general, unknown.Name):
		return f.errorf(k, "unknown key here: put it at the top of the file, before any [table]")
	case ok && len(k) == 3 && unknown.IsTable:
		return f.errorf(k, `%v (a name with dots needs quotes, as in [%s."a.b"])`, unknown, k[0])
	}
	return f.errorAt(k, wrong.Err)
}

// keyOfField has the keys that differ from the task's fields which they set.
var keyOfField = map[string]string{"timeoutMs": "timeout", "idempotencyKey": "keyWindow"}

// errorAt blames err on the setting at k or, if err names a field, on that field of the table at k.
func (f *File) errorAt(k key, err error) error {
	if invalid, ok := errors.AsType[*weir.InvalidError](err); ok {
		name, differs := keyOfField[invalid.Field]
		if !differs {
			name = invalid.Field
		}
		k, err = k.With(name), errors.New(invalid.Problem)
	}
	return &Error{File: f.path, Line: f.lineOf(k), Key: k.String(), Err: err}
}

func (f *File) errorf(k key, format string, args ...any) error {
	return f.errorAt(k, fmt.Errorf(format, args...))
}

func (f *File) syntaxError(err error) error {
	line := 1
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		var column int
		line, column = decode.Position()
		// The library names only its first byte, as "Â".
		if lines := bytes.Split(f.text, []byte("\n")); line <= len(lines) && column <= len(lines[line-1]) && bytes.HasPrefix(lines[line-1][column-1:], []byte("\u00a0")) {
			err = errors.New("there is a no-break space (U+00A0): type a plain space there")
		}
	}
	return &Error{File: f.path, Line: line, Err: errors.New("invalid TOML: " + strings.TrimPrefix(err.Error(), "toml: "))}
}

// lineOf finds the first line whose key has the most in common with k.
func (f *File) lineOf(k key) int {
	var parser unstable.Parser
	var table key
	line, most := 1, 0
	for parser.Reset(f.text); parser.NextExpression(); {
		expression := parser.Expression()
		var names key
		var start unstable.Range
		for part := expression.Key(); part.Next(); {
			names, start = append(names, string(part.Node().Data)), part.Node().Raw
		}
		if expression.Kind == unstable.KeyValue {
			names = table.With(names...)
		} else {
			table = names[:min(len(names), len(k))] // the rest cannot match, and would be copied for each key
		}
		if n := shared(names, k); n > most {
			line, most = parser.Shape(start).Start.Line, n
		}
	}
	return line
}

func shared(a, b key) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
