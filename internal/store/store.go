// Package store wraps the files that ramus writes and reads back in an envelope
// with a format name and a version, so that a wrong, newer, cut or damaged file
// is refused with the reason.
//
// JSON is for models, which people read and edit. The binary envelope is for
// checkpoints and counts, and adds a checksum.
//
// Errors carry no package prefix or file name: the caller adds them.
package store

import (
	"errors"
	"fmt"
	"io"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// The causes of the errors for a file that cannot be used. The error for a file
// that was cut short wraps [io.ErrUnexpectedEOF] as well as ErrDamaged.
var (
	ErrFormat  = errors.New("wrong kind of file")
	ErrVersion = errors.New("unsupported version")
	ErrDamaged = errors.New("damaged file")
)

// Format names a kind of stored file.
type Format struct {
	Name    string // one word, such as "ramus-model"
	Version int    // the version that is written, and the newest that is read; from 1

	MaxPayload int64 // of a binary file, in bytes; 0 means no limit
}

// Model is the format of model.json, of which several packages read their parts.
var Model = Format{Name: "ramus-model", Version: 1}

func (f Format) check(name string, version int) error {
	switch {
	case name == "":
		return f.errOther()
	case name != f.Name:
		return fmt.Errorf("%w: it is a %s file, not a %s file", ErrFormat, textio.Quote(name), f.Name)
	case version < 1:
		return fmt.Errorf("%w: the %s file has no valid version", ErrDamaged, f.Name)
	case version > f.Version:
		return fmt.Errorf("%w: the %s file has version %d, and this program reads up to %d; use a newer ramus",
			ErrVersion, f.Name, version, f.Version)
	}
	return nil
}

func (f Format) errOther() error { return fmt.Errorf("%w: it is not a %s file", ErrFormat, f.Name) }

func (f Format) errCut() error {
	return fmt.Errorf("%w: the %s file is cut short (%w)", ErrDamaged, f.Name, io.ErrUnexpectedEOF)
}
