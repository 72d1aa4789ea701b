// Package nexus reads the outer structure of NEXUS files (Maddison, Swofford
// and Maddison 1997): blocks of commands that end at semicolons, with nested
// comments and quoted words. What a command means is left to the caller.
//
// One command is in memory at a time:
//
//	r := nexus.NewReader(text, limit)
//	for {
//		cmd, err := r.Next() // io.EOF at the end; other errors are at r.Line()
//		...
//		if cmd.Block == "taxa" && cmd.Name == "taxlabels" {
//			for tok := cmd.Next(); tok.Kind != nexus.End; tok = cmd.Next() { ... }
//		}
//	}
package nexus

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// Command is one command, with a Lexer placed after its name. Strings cut from
// it keep all its text in memory, so clone the small ones that are kept.
type Command struct {
	Block string // lower case; "" outside any block
	Name  string // lower case; "begin" and "end" frame each block
	Lexer
}

// Reader hands out the commands of a file in turn.
type Reader struct {
	split *Splitter
	block string
}

// NewReader reads UTF-8 text with LF line ends, and refuses a command of more
// than limit bytes.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{split: NewSplitter(r, limit)}
}

// Line returns the line that reading has reached.
func (r *Reader) Line() int { return r.split.Line() }

// Next returns the next command, or io.EOF after the last. A block need not be
// closed, since a running chain has not yet written its "End;". If the input
// stops inside a command, Next returns that part of it and an error that
// matches io.ErrUnexpectedEOF.
func (r *Reader) Next() (Command, error) {
	for {
		lexer, err := r.split.Next()
		name := lexer.Next()
		if name.Is("#nexus") {
			// It has no semicolon, and comes again where files were joined.
			name = lexer.Next()
		}
		cmd := Command{Block: r.block, Name: strings.ToLower(name.Text), Lexer: lexer}
		switch cmd.Name {
		case "begin":
			r.block = strings.ToLower(cmd.Peek().Text)
			cmd.Block = r.block
		case "end", "endblock":
			cmd.Name, r.block = "end", ""
		}
		switch {
		case errors.Is(err, io.EOF) && name.Kind == End:
			return Command{}, io.EOF
		case errors.Is(err, io.EOF) && cmd.Name == "end":
			return cmd, nil // nothing is lost with this semicolon
		case errors.Is(err, io.EOF):
			return cmd, fmt.Errorf("the %.20q command of line %d has no semicolon: %w", name.Text, name.Line, io.ErrUnexpectedEOF)
		case err != nil || name.Kind != End:
			return cmd, err
		}
	}
}
