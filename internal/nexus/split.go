package nexus

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// Splitter cuts text at the semicolons that stand outside quotes and comments.
// The pieces are the commands of a NEXUS file or the trees of a Newick file.
type Splitter struct {
	// BlanksInWords selects Newick's reading, in which a bare name runs on
	// over blanks and line breaks, so that a quote after one is a letter.
	BlanksInWords bool

	r     *bufio.Reader
	limit int
	line  int
	buf   []byte
}

// NewSplitter reads UTF-8 text with LF line ends, and refuses a piece of more
// than limit bytes.
func NewSplitter(r io.Reader, limit int) *Splitter {
	return &Splitter{r: bufio.NewReaderSize(r, 64<<10), limit: limit, line: 1}
}

// Line returns the line that reading has reached.
func (s *Splitter) Line() int { return s.line }

// Next returns the text up to the next semicolon, without it. If the input
// ends first it returns what was left and io.EOF, or another error if a quote
// or a comment is still open, which for a cut file matches io.ErrUnexpectedEOF.
func (s *Splitter) Next() (Lexer, error) {
	start := s.line
	state := splitState{blanksInWords: s.BlanksInWords}
	// A long piece is kept in parts and joined once: growing one buffer up to
	// the limit would take several times its size.
	var parts []string
	size := 0
	s.buf = s.buf[:0]
	for {
		if len(s.buf) >= partSize {
			parts, s.buf = append(parts, string(s.buf)), s.buf[:0]
		}
		chunk, err := s.r.ReadSlice(';')
		state.advance(chunk, size)
		s.buf = append(s.buf, chunk...)
		s.line += bytes.Count(chunk, newline)
		if size += len(chunk); size > s.limit {
			return Lexer{Line: start}, fmt.Errorf("%w: no semicolon within the limit of %d bytes from line %d", textio.ErrTooLarge, s.limit, start)
		}
		open := state.open()
		if err == nil && open != "" || errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		text := string(s.buf)
		if parts != nil {
			text = strings.Join(append(parts, text), "")
		}
		if err == nil {
			return Lexer{text[:size-1], start}, nil
		}
		if errors.Is(err, io.EOF) && open != "" {
			err = fmt.Errorf("the %s opened on line %d is not closed", open, start+strings.Count(text[:state.openedAt], "\n"))
			// If it swallowed whole lines of commands, it is a slip and not a cut.
			if !strings.Contains(text[state.openedAt:], ";\n") {
				err = fmt.Errorf("%w: %w", err, io.ErrUnexpectedEOF)
			}
		}
		return Lexer{text, start}, err
	}
}

const partSize = 128 << 10

var newline = []byte{'\n'}

// splitState follows quotes and comments across the chunks of one piece.
type splitState struct {
	blanksInWords bool
	inWord        bool // a quote here is a letter
	quote         byte // the open quote, or 0
	depth         int  // of comments
	openedAt      int  // offset of the open quote or outermost comment
}

func (s *splitState) open() string {
	switch {
	case s.quote != 0:
		return "quote"
	case s.depth > 0:
		return "comment"
	}
	return ""
}

func (s *splitState) advance(chunk []byte, offset int) {
	// Most trees and commands have neither quotes nor comments.
	if n := len(chunk); n > 0 && chunk[n-1] == ';' && s.open() == "" &&
		bytes.IndexByte(chunk, '[') < 0 && bytes.IndexByte(chunk, '\'') < 0 && bytes.IndexByte(chunk, '"') < 0 {
		return
	}
	for i, c := range chunk {
		switch {
		case s.quote != 0:
			// A doubled quote closes the string and opens it again.
			if c == s.quote {
				s.quote = 0
			}
		case c == '[':
			if s.depth++; s.depth == 1 {
				s.openedAt, s.inWord = offset+i, false
			}
		case s.depth > 0:
			if c == ']' {
				s.depth--
			}
		case (c == '\'' || c == '"') && !s.inWord:
			s.quote, s.openedAt = c, offset+i
		case s.blanksInWords:
			if c > ' ' {
				s.inWord = c != '(' && c != ')' && c != ','
			}
		default:
			s.inWord = !endsWord[c]
		}
	}
}
