package seq

import (
	"errors"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// ParseError is the error of every reader. Its fields are File, Line (from 1,
// or 0 if no one line is at fault), Record (the sequence or family) and Err,
// the cause. A file that was cut short has [io.ErrUnexpectedEOF] as its cause.
type ParseError = textio.ParseError

// ErrTooLarge is the cause of a [ParseError] for input past the size limit.
var ErrTooLarge = textio.ErrTooLarge

// ErrStopCodon is the cause of an error for a stop codon among codon data.
var ErrStopCodon = errors.New("stop codon")

var errNoSequences = errors.New("no sequences")
