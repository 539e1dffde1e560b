package strictjson

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirqueue/weir/internal/suggest"
	"github.com/weirqueue/weir/internal/task"
)

// A Problem is what an unmarshal method returns to finish the sentence "field x ...".
type Problem string //nolint:errname // it reads as what it is at the call

func (p Problem) Error() string { return string(p) }

const longestQuote = 80

// Quote quotes the start of text.
func Quote(text string) string { return strconv.Quote(task.Clean(text, longestQuote)) }

// Path names the field at pointer as errors do: root.name[index].
func Path(root string, pointer jsontext.Pointer) string {
	path := root
	for name := range pointer.Tokens() {
		if _, err := strconv.ParseUint(name, 10, 32); err == nil && path != "" {
			path += "[" + name + "]"
		} else {
			path += "." + name
		}
		if len(path) > longestQuote {
			break
		}
	}
	return task.Clean(strings.TrimPrefix(path, "."), longestQuote)
}

func explain[T any](err error, root string) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return &task.InvalidError{Field: Path(root, syntax.JSONPointer), Problem: "is given twice"}
		}
		return Syntax(syntax)
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	problem := mismatch(wrong)
	if errors.Is(err, json.ErrUnknownName) {
		problem = "is unknown: " + suggest.Hint(wrong.JSONPointer.LastToken(), names(reflect.TypeFor[T]()))
	}
	if wrong.JSONPointer == "" && root == "" {
		return errors.New("a task " + problem)
	}
	return &task.InvalidError{Field: Path(root, wrong.JSONPointer), Problem: problem}
}

// Syntax says why some input is not JSON. The caller says where.
func Syntax(err *jsontext.SyntacticError) error {
	switch cause := fmt.Sprint(err.Err); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("invalid JSON: it ends too soon; is a closing bracket or quote missing?")
	case strings.Contains(cause, "max depth"): // the library does not export this error
		return fmt.Errorf("a task is nested more than %d deep", task.MaxNesting)
	case strings.Contains(cause, "',' at start"), strings.Contains(cause, "'}' at start of string"):
		return errors.New("invalid JSON: a comma too many")
	case strings.Contains(cause, "character '/'"), strings.Contains(cause, "character '#'"):
		return errors.New("invalid JSON: it cannot have comments")
	default:
		return errors.New("invalid JSON: " + cause)
	}
}

var (
	found = map[jsontext.Kind]string{'"': "a string", '0': "a number", 't': "true", 'f': "false", '{': "an object", '[': "an array"}
	wants = map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Int64: "a whole number",
		reflect.Slice: "an array", reflect.Map: "an object", reflect.Struct: "an object",
	}
)

func mismatch(err *json.SemanticError) string {
	if problem, ok := errors.AsType[Problem](err); ok {
		return string(problem)
	}
	return fmt.Sprintf("must be %s, not %s", wants[err.GoType.Kind()], cmp.Or(found[err.JSONKind], "that"))
}

func names(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
