// Package textio turns a user's file into text, and text into numbered lines.
// Every reader in ramus starts here, so all of them accept gzip, a byte order
// mark, UTF-16 and any line ending, and all of them stop at the same size limit.
package textio

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxRecord is the default limit on the text of one record, such as a
// sequence, an alignment or a tree, in bytes after decompression. The longest
// human chromosome fits.
const MaxRecord = 256 << 20

const bufferSize = 64 << 10

// NewReader returns the text of r, decompressed, as UTF-8 with LF line endings.
// Nothing is read before the first call of Read. A gzip stream that was cut
// short ends in [io.ErrUnexpectedEOF].
func NewReader(r io.Reader) io.Reader { return &reader{raw: r} }

type reader struct {
	raw, text io.Reader
	err       error
	afterCR   bool
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.text == nil && r.err == nil {
		r.text, r.err = decode(r.raw)
	}
	if r.err != nil {
		return 0, r.err
	}
	n, r.err = r.text.Read(p)
	text := p[:n]
	for n = 0; len(text) > 0; {
		if r.afterCR {
			text = bytes.TrimPrefix(text, []byte{'\n'})
		}
		var line []byte
		line, text, r.afterCR = bytes.Cut(text, []byte{'\r'})
		if n += copy(p[n:], line); r.afterCR {
			p[n] = '\n'
			n++
		}
	}
	return n, r.err
}

func decode(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, bufferSize)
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
