package seq

import (
	"errors"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// ParseError is the error of every reader. Its fields are File, Line (from 1,
// or 0 if no one line is at fault), Record (the sequence or family) and Err,
// the cause. A file that was cut short has [io.ErrUnexpectedEOF] as its cause.
type ParseError = textio.ParseError

// Causes to test for with [errors.Is].
var (
	ErrTooLarge    = textio.ErrTooLarge           // past [ReadOptions].MaxBytes
	ErrFormat      = errors.New("unknown format") // the content is in no format that the reader knows
	ErrNoSequences = errors.New("no sequences")   // an empty file, family or alignment
	ErrDuplicate   = errors.New("duplicate name") // two rows of one family share a name
	ErrStopCodon   = errors.New("stop codon")     // among codon data
)
