// Package config reads weir.toml.
//
// A section is a struct in a file of its own, a field of [File], and a method
// in [File.sections]. Its keys are its fields' toml tags, and testdata/keys.txt lists them all.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/bind"
	"github.com/weirqueue/weir/internal/private"
)

// A File is a checked configuration. Its zero value is the defaults.
type File struct {
	General
	Types        map[string]Type       `toml:"types"`
	Queues       map[string]Queue      `toml:"queues"`
	Schedules    map[string]Schedule   `toml:"schedules"`
	Dependencies map[string]Dependency `toml:"dependencies"`
	Server       Server                `toml:"server"`
	Alerts       map[string]Alert      `toml:"alerts"`

	path      string
	dir       string         // absolute; what relative paths start from
	data      []byte         // as it was read
	text      []byte         // in UTF-8
	tables    map[string]any // the text, parsed
	options   []weir.Option
	schedules []weir.Schedule
}

// sections each check one part of the file, and add its options.
func (f *File) sections() []func() error {
	return []func() error{
		f.readGeneral,
		f.readTypes,
		f.readQueues,
		f.readSchedules,
		f.readDependencies,
		f.readAlerts,
	}
}

// Load reads and checks a file. If there is none and it is not required, the
// result is the defaults. What is wrong within a file is an [*Error].
func Load(path string, required bool) (*File, error) {
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) && !required {
		return &File{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	return parse(path, data)
}

func parse(path string, data []byte) (f *File, err error) {
	f = &File{path: path, data: data}
	if f.dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if f.text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, &Error{File: path, Line: 1, Err: err}
	}
	if err := f.read(); err != nil {
		return nil, err
	}
	return f, nil
}

// maxSize is small because parsing TOML takes time with the square of the number of keys.
const maxSize = 256 << 10

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is over the limit of %d KiB", path, maxSize>>10)
	}
	return data, err
}

func (f *File) read() error {
	if err := toml.Unmarshal(f.text, &f.tables); err != nil {
		return f.syntaxError(err)
	}
	if wrong, ok := errors.AsType[*bind.Error](bind.Table(f, f.tables)); ok {
		return f.bindError(wrong)
	}
	for _, read := range f.sections() {
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

// Options are the file's settings of the queue. A file that exists is the source of those that are shared.
func (f *File) Options() []weir.Option {
	if f.path == "" {
		return nil
	}
	return append(slices.Clone(f.options), private.WithSourceFile[weir.Option](filepath.Join(f.dir, filepath.Base(f.path))))
}

// add checks an option that the key at k asks for, and keeps it.
func (f *File) add(k key, option weir.Option) error {
	if err := weir.CheckOptions(option); err != nil {
		if cause, ok := strings.CutPrefix(err.Error(), k.String()+": "); ok {
			err = errors.New(cause) // or the key would be said twice
		}
		return f.errorAt(k, err)
	}
	f.options = append(f.options, option)
	return nil
}

// has reports whether the file gives a key, even with its default value.
func (f *File) has(k key) bool {
	table := f.tables
	for _, name := range k[:len(k)-1] {
		table, _ = table[name].(map[string]any)
	}
	return table[k[len(k)-1]] != nil
}

// each visits a section's tables in a fixed order, up to the first error.
func each[T any](section string, tables map[string]T, visit func(k key, name string, table T) error) error {
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		if err := visit(key{section, name}, name, tables[name]); err != nil {
			return err
		}
	}
	return nil
}

// anyName is the name that stands for all that have no settings of their own.
const anyName = "*"

// goName is a name as the library's options take it.
func goName(name string) string {
	if name == anyName {
		return ""
	}
	return name
}
