// Package bind fills structs from parsed TOML. The library's decoder is not used for this, so that the
// public API's own structs can be sections, and so that errors speak of the file and not of Go.
//
// A field's key is its toml tag, and a field without one cannot be set. A number
// or a duration may be zero only behind a pointer. Elsewhere zero means "the
// default", which is not what someone who writes 0 expects.
package bind

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/duration"
)

// A Binder reads itself from a value that may have several forms.
type Binder interface{ Bind(value any) error }

// Table fills the struct that target points to. Fields and map entries that the table
// does not name stay as they are. What is wrong with the table is an [*Error].
func Table(target any, table map[string]any) error {
	return bindValue(nil, reflect.ValueOf(target).Elem(), table, false)
}

func bindValue(k Key, v reflect.Value, value any, mayBeZero bool) error {
	var err error
	switch target := v.Addr().Interface().(type) {
	case Binder:
		err = target.Bind(value)
	case *time.Duration, *duration.Value:
		err = bindDuration(v, value, mayBeZero)
	case encoding.TextUnmarshaler:
		if text, ok := value.(string); ok {
			err = target.UnmarshalText([]byte(text))
		} else {
			err = mismatch("a word in quotes", value)
		}
	default:
		switch v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			return bindValue(k, v.Elem(), value, true)
		case reflect.Struct, reflect.Map:
			return bindTable(k, v, value)
		case reflect.Slice:
			return bindList(k, v, value)
		default:
			err = bindScalar(v, value, mayBeZero)
		}
	}
	if err != nil {
		return &Error{k, err}
	}
	return nil
}

func bindTable(k Key, v reflect.Value, value any) error {
	table, ok := value.(map[string]any)
	if !ok {
		err := mismatch("a table", value)
		if v.Kind() == reflect.Struct {
			keys, _ := KeysOf(v.Type())
			err = fmt.Errorf("%w: its keys are %s", err, strings.Join(keys, ", "))
		}
		return &Error{k, err}
	}
	bindEntry := bindField
	if v.Kind() == reflect.Map {
		old := v.Interface() // others may share it
		v.Set(reflect.MakeMap(v.Type()))
		for name, element := range reflect.ValueOf(old).Seq2() {
			v.SetMapIndex(name, element)
		}
		bindEntry = bindElement
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if err := bindEntry(k.With(name), v, table[name]); err != nil {
			return err
		}
	}
	return nil
}

func bindElement(k Key, m reflect.Value, value any) error {
	name := k[len(k)-1]
	if name == "" {
		return &Error{k, errors.New("a name must not be empty")}
	}
	index, element := reflect.ValueOf(name).Convert(m.Type().Key()), reflect.New(m.Type().Elem()).Elem()
	if old := m.MapIndex(index); old.IsValid() {
		element.Set(old)
	}
	if err := bindValue(k, element, value, true); err != nil {
		return err
	}
	m.SetMapIndex(index, element)
	return nil
}

func bindField(k Key, v reflect.Value, value any) error {
	name := k[len(k)-1]
	keys, fields := KeysOf(v.Type())
	if i := slices.Index(keys, name); i >= 0 {
		return bindValue(k, v.FieldByIndex(fields[i].Index), value, false)
	}
	_, isTable := value.(map[string]any)
	return &Error{k, &UnknownError{Name: name, Known: keys, IsTable: isTable}}
}

// KeysOf returns the keys of a table, and the field that each sets.
func KeysOf(t reflect.Type) (keys []string, fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("toml"); name != "" {
			keys, fields = append(keys, name), append(fields, field)
		}
	}
	return keys, fields
}

func bindList(k Key, v reflect.Value, value any) error {
	list, ok := value.([]any)
	if !ok {
		return &Error{k, mismatch("a list in [brackets]", value)}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(list), len(list)))
	for i, item := range list {
		if err := bindValue(k, v.Index(i), item, true); err != nil {
			return err
		}
	}
	return nil
}

var errZero = errors.New("must not be zero; leave it out for the default")

func bindDuration(v reflect.Value, value any, mayBeZero bool) error {
	switch value := value.(type) {
	case int64, float64:
		return fmt.Errorf(`%v has no unit: write it in quotes, like "%[1]vms", "%[1]vs" or "%[1]vm"`, value)
	case string:
		d, err := duration.Parse(value)
		v.SetInt(int64(d))
		if err == nil && d == 0 && !mayBeZero {
			return errZero
		}
		return err
	}
	return mismatch(`a duration such as "30s"`, value)
}

func bindScalar(v reflect.Value, value any, mayBeZero bool) error {
	if v.CanInt() || v.CanFloat() {
		err := bindNumber(v, value)
		if err == nil && v.IsZero() && !mayBeZero {
			return errZero
		}
		return err
	}
	if given := reflect.ValueOf(value); given.Kind() == v.Kind() {
		v.Set(given.Convert(v.Type()))
		return nil
	}
	if v.Kind() == reflect.Bool {
		return mismatch("true or false", value)
	}
	return mismatch("text in quotes", value)
}

func bindNumber(v reflect.Value, value any) error {
	const exact = 1 << 53
	whole, isWhole := value.(int64)
	fraction, isFraction := value.(float64)
	if isWhole {
		fraction = float64(whole)
	} else if isFraction && fraction == math.Trunc(fraction) && math.Abs(fraction) < exact {
		whole, isWhole = int64(fraction), true
	}
	switch {
	case v.CanFloat() && (isWhole || isFraction):
		v.SetFloat(fraction)
	case v.CanFloat():
		return mismatch("a number", value)
	case isWhole && !v.OverflowInt(whole):
		v.SetInt(whole)
	default:
		return mismatch("a whole number", value)
	}
	return nil
}

// mismatch does not repeat text, which may be a secret.
func mismatch(want string, value any) error {
	switch value.(type) {
	case string:
		value = "text in quotes"
	case []any:
		value = "a list"
	case map[string]any:
		value = "a table"
	}
	return fmt.Errorf("must be %s, not %v", want, value)
}
