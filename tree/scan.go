package tree

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/ramus-phylo/ramus/internal/nexus"
	"github.com/ramus-phylo/ramus/internal/textio"
)

// ParseError gives the file, line and tree that could not be read, and wraps the
// cause.
type ParseError = textio.ParseError

// ErrTooLarge is the cause of an error for a tree of more than 256 MiB of text
// or more than [MaxNodes] nodes.
var ErrTooLarge = textio.ErrTooLarge

// Scan yields the trees of a Newick or NEXUS file one at a time. It recognizes
// the format, and gzip, from the content. Nodes are numbered in preorder.
//
// An error is a [*ParseError] and ends the sequence. It names the file if r has
// a Name method, as an [os.File] does. Input without a tree is an error. If the
// input stops inside a tree, as the log of a running chain may, the whole trees
// come first and then an error that matches [io.ErrUnexpectedEOF].
func Scan(r io.Reader) iter.Seq2[*Tree, error] {
	return func(yield func(*Tree, error) bool) {
		trees := newSource(r)
		for n := 1; ; n++ {
			t, line, err := trees.next(n)
			if errors.Is(err, io.EOF) {
				if n > 1 {
					return
				}
				line, err = 0, errors.New("no tree found")
			}
			if err != nil {
				yield(nil, &ParseError{Package: "tree", File: fileName(r), Line: line, Err: err})
				return
			}
			if !yield(t, nil) {
				return
			}
		}
	}
}

// ScanFile is [Scan] for the file at path, which it opens anew each time the
// sequence is ranged over.
func ScanFile(path string) iter.Seq2[*Tree, error] {
	return func(yield func(*Tree, error) bool) {
		f, err := os.Open(path)
		if err != nil {
			yield(nil, fmt.Errorf("tree: %w", err))
			return
		}
		defer func() { _ = f.Close() }()
		Scan(f)(yield)
	}
}

// Read returns the tree of a Newick or NEXUS file that holds just one.
func Read(r io.Reader) (*Tree, error) { return only(Scan(r), fileName(r)) }

// ReadFile is [Read] for the file at path.
func ReadFile(path string) (*Tree, error) { return only(ScanFile(path), path) }

func only(trees iter.Seq2[*Tree, error], file string) (*Tree, error) {
	var first *Tree
	for t, err := range trees {
		if err != nil {
			return nil, err
		}
		if first != nil {
			return nil, &ParseError{Package: "tree", File: file, Err: errors.New("there are several trees where one is needed")}
		}
		first = t
	}
	return first, nil
}

// Parse returns the one tree in a Newick string, whose semicolon is optional. It
// sets up no buffers, so it suits many small trees cut from some other format.
func Parse(newick string) (*Tree, error) {
	t, line, err := parseNewick(nexus.Lexer{Text: newick, Line: 1})
	if err != nil {
		if !strings.Contains(strings.TrimSpace(newick), "\n") {
			line = 0 // it would only be confused with a line of the caller's file
		}
		return nil, &ParseError{Package: "tree", Line: line, Err: err}
	}
	return t, nil
}

func fileName(r io.Reader) string {
	if f, ok := r.(interface{ Name() string }); ok {
		return f.Name()
	}
	return ""
}

// source is a file in one of the two formats.
type source interface {
	// next returns tree number n, or an error and its line, or io.EOF.
	next(n int) (t *Tree, line int, err error)
}

func newSource(r io.Reader) source {
	text := bufio.NewReaderSize(textio.NewReader(r), 64<<10)
	// Look no further ahead than the first word: r may be a live pipe. A read
	// error met here comes again when the source reads.
	for size := 1; ; size = text.Buffered() + 1 {
		_, err := text.Peek(size)
		head, _ := text.Peek(text.Buffered())
		lexer := nexus.Lexer{Text: string(head)}
		first := lexer.Next()
		switch {
		case err == nil && lexer.Text == "":
		case first.Is("#nexus") || first.Is("begin") && lexer.Peek().Kind == nexus.Word:
			return &nexusSource{commands: nexus.NewReader(text, textio.MaxRecord)}
		default:
			pieces := nexus.NewSplitter(text, textio.MaxRecord)
			pieces.BlanksInWords = true
			return newickSource{pieces}
		}
	}
}

type newickSource struct{ pieces *nexus.Splitter }

func (s newickSource) next(n int) (*Tree, int, error) {
	for {
		text, err := s.pieces.Next()
		atEnd := errors.Is(err, io.EOF)
		switch {
		case err != nil && !atEnd:
			return nil, s.pieces.Line(), readError(n, err)
		case isBlank(text) && atEnd:
			return nil, 0, io.EOF
		case isBlank(text):
		case atEnd:
			return parseUnterminated(text, n)
		default:
			return parseNewick(text)
		}
	}
}

func isBlank(text nexus.Lexer) bool { return text.Peek().Kind == nexus.End }

// readError describes a failure to get the text of tree n.
func readError(n int, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file ends inside tree %d: %w", n, err)
	}
	return err
}

// parseUnterminated reads what follows the last semicolon of a Newick file. It
// is a tree that was typed without one only if it is plainly whole.
func parseUnterminated(text nexus.Lexer, n int) (*Tree, int, error) {
	p := parser{text: text.Text}
	if p.preamble(); p.skipBlanks() != '(' {
		return nil, p.line(text.Line), p.notATree()
	}
	t, line, err := parseNewick(text)
	trimmed := strings.TrimRight(text.Text, " \t\n")
	endsLine := strings.Contains(text.Text[len(trimmed):], "\n")
	cut := errors.Is(err, errUnclosed)
	if !endsLine {
		cut = cut || errors.Is(err, errLength) || err == nil && !strings.HasSuffix(trimmed, ")")
	}
	if cut {
		return nil, text.Line + strings.Count(trimmed, "\n"), readError(n, io.ErrUnexpectedEOF)
	}
	return t, line, err
}
