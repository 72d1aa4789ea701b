package textio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Lines reads the lines of a file through [NewReader].
//
// It counts the bytes read since the last call of [Lines.EndRecord] and fails
// with [ErrTooLarge] when they pass Limit.
type Lines struct {
	Package, File string // copied into every [ParseError]
	Limit         int    // MaxRecord, unless the caller changes it

	text   *bufio.Reader
	line   []byte
	number int
	again  bool
	used   int
	err    error
}

// minLineCost is what the shortest line counts towards Limit, so that a file of
// nothing but line breaks is refused as quickly as one long line.
const minLineCost = 16

// NewLines returns the lines of r. Errors name the package pkg and the file,
// which may be "". Nothing is read before the first call of Next.
func NewLines(r io.Reader, pkg, file string) *Lines {
	return &Lines{Package: pkg, File: file, Limit: MaxRecord, text: bufio.NewReaderSize(NewReader(r), bufferSize)}
}

// Next moves to the next line. It returns false at the end of the input and
// after an error.
func (l *Lines) Next() bool {
	if l.again {
		l.again = false
		return true
	}
	var long [][]byte // the start of a line that outgrew the buffer
	for l.err == nil {
		part, err := l.text.ReadSlice('\n')
		if len(part) > 0 && !l.spend(max(len(part), minLineCost), l.number+1) {
			break
		}
		switch {
		case err == nil:
			part = part[:len(part)-1]
		case errors.Is(err, bufio.ErrBufferFull):
			long = append(long, bytes.Clone(part))
			continue
		case errors.Is(err, io.ErrUnexpectedEOF):
			l.err = l.ErrorfAt(l.number+1, "", "the file is cut short: %w", err)
			return false
		case !errors.Is(err, io.EOF):
			l.err = l.errorAt(l.number+1, "", err)
			return false
		case len(part)+len(long) == 0:
			return false
		}
		if long != nil {
			part = slices.Concat(append(long, part)...)
		}
		l.line = part
		l.number++
		return true
	}
	return false
}

// Rest returns the text from the start of the current line on, for a format
// that is not made of lines. It is not held to Limit, and l must not read again.
func (l *Lines) Rest() io.Reader {
	return io.MultiReader(strings.NewReader(string(l.line)+"\n"), l.text)
}

// Bytes returns the current line without its ending. The next call of Next may
// overwrite it.
func (l *Lines) Bytes() []byte { return l.line }

// Number returns the number of the current line, counted from 1.
func (l *Lines) Number() int { return l.number }

// Unread makes the next call of Next stay on the current line. It may follow
// only a call of Next that returned true.
func (l *Lines) Unread() { l.again = l.err == nil }

// EndRecord starts the count towards Limit afresh.
func (l *Lines) EndRecord() { l.used = 0 }

// Charge counts n more bytes towards Limit, for memory that a record needs
// beyond its text. Past the limit it returns the error, and Next fails too.
func (l *Lines) Charge(n int) error {
	l.spend(n, l.number)
	return l.err
}

func (l *Lines) spend(n, line int) bool {
	if l.used += n; l.used > l.Limit && l.err == nil {
		limit := fmt.Sprintf("%d bytes", l.Limit)
		if l.Limit%(1<<20) == 0 {
			limit = fmt.Sprintf("%d MiB", l.Limit>>20)
		}
		l.err = l.errorAt(line, "", fmt.Errorf("%w: the limit for one record is %s", ErrTooLarge, limit))
	}
	return l.err == nil
}

// Err returns the [*ParseError] that stopped Next, or nil at a clean end.
func (l *Lines) Err() error { return l.err }

// Errorf returns a [*ParseError] for the current line. The record may be "".
func (l *Lines) Errorf(record, format string, args ...any) error {
	return l.ErrorfAt(l.number, record, format, args...)
}

// ErrorfAt is like Errorf for the given line, or for no line if that is 0.
func (l *Lines) ErrorfAt(line int, record, format string, args ...any) error {
	return l.errorAt(line, record, fmt.Errorf(format, args...))
}

func (l *Lines) errorAt(line int, record string, cause error) error {
	return &ParseError{Package: l.Package, File: l.File, Line: line, Record: record, Err: cause}
}
