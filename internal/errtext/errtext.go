// Package errtext keeps the names of packages from piling up in a message.
package errtext

import (
	"slices"
	"strings"
)

var packages = []string{"ctmc", "em", "optimize", "seq", "svi", "tkf", "tree"}

// Bare returns an error that wraps err, and reads the same but for the name of a
// ramus package at its start. The caller puts its own name there.
func Bare(err error) error { return bare{err} }

type bare struct{ error }

func (e bare) Unwrap() error { return e.error }

func (e bare) Error() string {
	text := e.error.Error()
	if name, rest, ok := strings.Cut(text, ": "); ok && slices.Contains(packages, name) {
		return rest
	}
	return text
}
