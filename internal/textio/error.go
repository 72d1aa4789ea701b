package textio

import (
	"errors"
	"fmt"
	"strings"
)

// ErrTooLarge is the cause of an error for input past the size limit.
var ErrTooLarge = errors.New("input is too large")

// ParseError says where a file could not be read, and why. The file of a
// download or a run that was cut short has [io.ErrUnexpectedEOF] as its cause.
type ParseError struct {
	Package string // the package that read the file, such as "seq"
	File    string // "" if the reader was given no name
	Line    int    // counted from 1; 0 if no one line is at fault
	Record  string // the sequence, family or tree being read, if it has a name
	Err     error  // the cause
}

// Error has the form `seq: globins.fa: line 7: "HBA": cause`, less the parts
// that are not known.
func (e *ParseError) Error() string {
	var b strings.Builder
	for _, part := range []string{e.Package, e.File} {
		if part != "" {
			b.WriteString(part + ": ")
		}
	}
	if e.Line > 0 {
		fmt.Fprintf(&b, "line %d: ", e.Line)
	}
	if e.Record != "" {
		b.WriteString(Quote(e.Record) + ": ")
	}
	fmt.Fprint(&b, e.Err)
	return b.String()
}

// Unwrap returns the cause.
func (e *ParseError) Unwrap() error { return e.Err }

// Quote quotes a piece of the input for a message, shortened if it is long.
func Quote[T ~string | ~[]byte](text T) string {
	const longest = 120
	if len(text) > longest {
		return fmt.Sprintf("%q...", string(text[:longest]))
	}
	return fmt.Sprintf("%q", string(text))
}
