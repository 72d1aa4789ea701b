// Package textio turns a user's file into numbered lines of text. Every reader
// in ramus starts here, so all of them accept gzip, a byte order mark, UTF-16
// and any line ending, and all of them stop at the same size limit.
package textio

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxRecord is the default limit on the text of one record, such as a
// sequence, an alignment or a tree, in bytes after decompression. The longest
// human chromosome fits.
const MaxRecord = 256 << 20

const chunk = 64 << 10

// Lines reads lines that end in LF, CRLF, a lone CR or the end of the input.
//
// It counts the bytes read since the last call of [Lines.EndRecord] and fails
// with [ErrTooLarge] when they pass Limit.
type Lines struct {
	Package, File string // copied into every [ParseError]
	Limit         int    // MaxRecord, unless the caller changes it

	raw, text io.Reader
	window    []byte // read and not yet split into lines
	buf       []byte // holds window
	clear     int    // window[:clear] is known to hold no LF
	skipLF    bool   // the last line ended in CR
	line      []byte
	number    int
	again     bool
	used      int
	pending   error // what the source returned after the bytes in window
	err       error
}

// NewLines returns the lines of r. Errors name the package pkg and the file,
// which may be "". Nothing is read before the first call of Next.
func NewLines(r io.Reader, pkg, file string) *Lines {
	return &Lines{Package: pkg, File: file, Limit: MaxRecord, raw: r}
}

// Next moves to the next line. It returns false at the end of the input and
// after an error.
func (l *Lines) Next() bool {
	if l.again {
		l.again = false
		return true
	}
	if l.err != nil {
		return false
	}
	var long [][]byte // the start of a line that outgrew the buffer
	for {
		if l.skipLF && len(l.window) > 0 {
			l.skipLF = false
			if l.window[0] == '\n' {
				l.advance(1)
			}
		}
		end := l.lineEnd()
		switch {
		case end < len(l.window):
			l.skipLF = l.window[end] == '\r'
			return l.take(long, end, 1)
		case errors.Is(l.pending, io.EOF):
			return end+len(long) > 0 && l.take(long, end, 0)
		case l.pending != nil:
			l.err = l.errorAt(l.number+1, "", l.pending)
			return false
		case end == chunk:
			if !l.spend(end, l.number+1) {
				return false
			}
			long = append(long, bytes.Clone(l.window))
			l.advance(end)
		}
		l.fill()
	}
}

// lineEnd returns the index in window of the first CR or LF, or its length.
func (l *Lines) lineEnd() int {
	if i := bytes.IndexByte(l.window[l.clear:], '\n'); i >= 0 {
		l.clear += i
	} else {
		l.clear = len(l.window)
	}
	if i := bytes.IndexByte(l.window[:l.clear], '\r'); i >= 0 {
		return i
	}
	return l.clear
}

func (l *Lines) advance(n int) {
	l.window, l.clear = l.window[n:], max(l.clear-n, 0)
}

func (l *Lines) take(long [][]byte, end, ending int) bool {
	l.number++
	if !l.spend(end+ending, l.number) {
		return false
	}
	l.line = l.window[:end:end]
	if long != nil {
		l.line = slices.Concat(append(long, l.line)...)
	}
	l.advance(end + ending)
	return true
}

func (l *Lines) fill() {
	if l.text == nil {
		l.buf = make([]byte, chunk)
		if l.text, l.pending = decode(l.raw); l.pending != nil {
			return
		}
	}
	kept := copy(l.buf, l.window)
	n, err := l.text.Read(l.buf[kept:])
	l.window, l.pending = l.buf[:kept+n], err
}

func decode(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, chunk)
	r = buffered
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) == "\x1f\x8b" {
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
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
