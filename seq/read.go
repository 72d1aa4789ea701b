package seq

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// ReadOptions tunes the readers. The zero value suits most files.
type ReadOptions struct {
	// Name is the file's name. It goes into errors, names a family that has no
	// name of its own, and selects A2M or A3M by its extension.
	Name string

	// Format is the file's format; "" recognizes it from the content.
	Format Format

	// MaxBytes limits one family, or one FASTA record for [Scan]. It counts the
	// text after decompression and 256 bytes for each row; 0 means 256 MiB.
	MaxBytes int

	// AllowDuplicates lets the rows of a FASTA, A2M, A3M or PHYLIP family share
	// a name. Set it when names do not matter, or when [MatchNames] follows,
	// which can tell ">Homo sapiens" from ">Homo erectus".
	AllowDuplicates bool
}

// Scan returns the sequences of r in file order, from every family. FASTA is
// streamed record by record, and its names need not be distinct.
//
// The first error, a [*ParseError], ends the iteration. Input with no
// sequences is an error.
func Scan(r io.Reader, opt ReadOptions) iter.Seq2[Sequence, error] {
	return stream(r, opt, func(p *parser, yield func(Sequence) error) error {
		if p.format == FASTA {
			return p.fastaRecords(func(s Sequence, _ int) error {
				p.EndRecord()
				return yield(s)
			})
		}
		return p.families(func(f Family) error {
			for _, s := range f.Rows {
				if err := yield(s); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// ScanFamilies returns the families of r one at a time. A FASTA, A2M, A3M or
// Clustal file is one family; each Stockholm record, PHYLIP data set and NEXUS
// matrix is one too. Only a FASTA family can have rows of unequal length.
//
// A family takes its Stockholm ID or accession or its NEXUS title as its name,
// or else the name of its file, with "#2", "#3" and so on after the first.
//
// The first error, a [*ParseError], ends the iteration. Input with no
// sequences is an error, and so are two rows of one name in a family.
func ScanFamilies(r io.Reader, opt ReadOptions) iter.Seq2[Family, error] {
	return stream(r, opt, (*parser).families)
}

// ReadAlignment reads a file that holds exactly one family, with rows of equal
// length. Errors are those of [ScanFamilies].
func ReadAlignment(r io.Reader, opt ReadOptions) (Alignment, error) {
	var a Alignment
	for f, err := range ScanFamilies(r, opt) {
		if err != nil {
			return Alignment{}, err
		}
		if a.Rows != nil {
			return Alignment{}, fileError(opt.Name, errors.New("the file holds more than one alignment; split it, or read them in turn"))
		}
		a = Alignment(f)
	}
	if err := a.check(); err != nil {
		return Alignment{}, fileError(opt.Name, err)
	}
	return a, nil
}

func fileError(file string, cause error) error {
	return &ParseError{Package: "seq", File: file, Err: cause}
}

// errStopped unwinds a parser whose caller has left the loop.
var errStopped = errors.New("stopped")

// stream makes an iterator of a function that parses a whole file.
func stream[T any](r io.Reader, opt ReadOptions, parse func(*parser, func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		found := false
		p, err := newParser(r, opt)
		if err == nil {
			err = parse(p, func(item T) error {
				if found = true; !yield(item, nil) {
					return errStopped
				}
				return nil
			})
		}
		if err == nil && !found {
			err = fileError(opt.Name, fmt.Errorf("%w in this %s file", ErrNoSequences, p.format))
		}
		if err != nil && !errors.Is(err, errStopped) {
			var zero T
			yield(zero, err)
		}
	}
}

// What a row and a piece of one take in memory beyond their text. Charging them
// to the limit stops a file of countless tiny rows early.
const (
	rowCost   = 256
	pieceCost = 64
)

type parser struct {
	*textio.Lines
	opt     ReadOptions
	format  Format
	stem    string // of the file's name
	scratch []byte
}

// newParser leaves the first line that is not blank to be read next.
func newParser(r io.Reader, opt ReadOptions) (*parser, error) {
	format, err := ParseFormat(string(opt.Format))
	if err != nil {
		return nil, err
	}
	stem, hint := splitFileName(opt.Name)
	p := &parser{Lines: textio.NewLines(r, "seq", opt.Name), opt: opt, format: format, stem: stem}
	if opt.MaxBytes > 0 {
		p.Limit = opt.MaxBytes
	}
	line, ok := p.nextText()
	if !ok {
		if p.Err() != nil {
			return nil, p.Err()
		}
		return nil, fileError(opt.Name, fmt.Errorf("%w: the file is empty", ErrNoSequences))
	}
	p.Unread()
	if p.format == "" {
		p.format = recognize(line, hint)
	}
	if p.format == "" {
		return nil, p.Errorf("", "%w, or text before the first record: %s is not a FASTA '>' line or the start of a Stockholm, PHYLIP, Clustal, NEXUS, VCF or ms file",
			ErrFormat, textio.Quote(line))
	}
	return p, nil
}

// nextText returns the next line that is not blank, trimmed.
func (p *parser) nextText() ([]byte, bool) {
	for p.Next() {
		if line := bytes.TrimSpace(p.Bytes()); len(line) > 0 {
			return line, true
		}
	}
	return nil, false
}

func (p *parser) families(yield func(Family) error) error {
	count := 0
	emit := func(f Family) error {
		if count++; f.Name == "" {
			f.Name = p.familyName(count)
		}
		p.EndRecord()
		return yield(f)
	}
	switch p.format {
	case VCF, MS:
		return p.ErrorfAt(0, "", "%w: a file in %s format lists only variable sites, and whole sequences are needed here", ErrNoSequences, p.format)
	case Stockholm:
		return p.stockholm(emit)
	case Clustal:
		return p.clustal(emit)
	case NEXUS:
		return p.nexus(emit)
	case PHYLIP, PHYLIPSequential, PHYLIPInterleaved:
		return p.phylip(emit)
	default:
		return p.fasta(emit)
	}
}

// familyName names the file's nth family, from 1, after the file.
func (p *parser) familyName(n int) string {
	if n == 1 {
		return p.stem
	}
	return fmt.Sprintf("%s#%d", p.stem, n)
}

// nameLines has the line on which each name of a family was first seen.
type nameLines map[string]int

// claim records a row's name, which must be new unless duplicates are allowed.
func (p *parser) claim(seen nameLines, name string, line int) error {
	if first, ok := seen[name]; ok && !p.opt.AllowDuplicates {
		return p.duplicate(name, first, line)
	}
	seen[name] = line
	return p.Charge(rowCost)
}

func (p *parser) duplicate(name string, first, second int) error {
	return p.ErrorfAt(second, "", "%w %s, also on line %d; each name must be unique", ErrDuplicate, textio.Quote(name), first)
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// cutField splits a trimmed line at its first run of blanks.
func cutField[T string | []byte](line T) (field, rest T) {
	end := 0
	for end < len(line) && !isBlank(line[end]) {
		end++
	}
	start := end
	for start < len(line) && isBlank(line[start]) {
		start++
	}
	return line[:end], line[start:]
}

// A letterTable gives the letter that a byte of a row stands for, or 0 if it is
// a blank or cannot be part of a row.
type letterTable [256]byte

var dotsAsGaps, dotsKept = newLetterTable('-'), newLetterTable('.')

func newLetterTable(dot byte) *letterTable {
	var t letterTable
	for c := byte('!'); c <= '~'; c++ {
		t[c] = c
	}
	t['.'], t['>'] = dot, 0
	return &t
}

// letters cleans a part of the current line in place. Whether its letters
// belong to an alphabet is not known until they are encoded.
func (p *parser) letters(text []byte, table *letterTable, record string) ([]byte, error) {
	n := 0
	for i, c := range text {
		if letter := table[c]; letter != 0 {
			text[n] = letter
			n++
		} else if c == '>' {
			return nil, p.Errorf(record, "'>' inside a sequence; if files were joined, one lacked its last line break")
		} else if !isBlank(c) {
			r, _ := utf8.DecodeRune(text[i:])
			return nil, p.Errorf(record, "%+q after %d letters of this line cannot be part of a sequence", r, n)
		}
	}
	return text[:n], nil
}
