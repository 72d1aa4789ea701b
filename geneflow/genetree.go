package geneflow

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
	"github.com/ramus-phylo/ramus/tree"
)

// ParseError gives the file, line and locus that could not be used, and wraps
// the cause.
type ParseError = textio.ParseError

// GeneTree is the rooted tree of one locus, with lengths in substitutions per
// site.
type GeneTree struct {
	Name  string
	Sites int
	Tree  *tree.Tree

	// Indented marks a tree that its file sets aside by indenting it. The other
	// fields but File and Line are then empty; [Select] only counts it.
	Indented bool
	File     string // with Line, for messages; both may be left empty
	Line     int
}

// String returns g as a line of the format that [Scan] reads, without the break.
// Tabs and line breaks in the name become blanks.
func (g GeneTree) String() string {
	return fmt.Sprintf("%v\t%d\t%s", g.Tree, g.Sites, separatorsToBlanks.Replace(g.Name))
}

var separatorsToBlanks = strings.NewReplacer("\t", " ", "\n", " ", "\r", " ")

// maxSettings limits the bytes of a taxon or control file.
const maxSettings = 1 << 20

// newLines names the file if r has a Name method, as an os.File does.
func newLines(r io.Reader, limit int) *textio.Lines {
	name := ""
	if file, ok := r.(interface{ Name() string }); ok {
		name = file.Name()
	}
	lines := textio.NewLines(r, "geneflow", name)
	lines.Limit = limit
	return lines
}

// Scan yields the gene trees of a file in aphid's format, plain or gzipped. Each
// line holds a Newick tree, the number of sites and a name, separated by tabs.
// A locus without a name is called after its line. As in aphid, a line that
// begins with #, a space or a tab is a comment.
//
// An error is a [*ParseError] and ends the sequence.
func Scan(r io.Reader) iter.Seq2[GeneTree, error] {
	return func(yield func(GeneTree, error) bool) {
		lines := newLines(r, textio.MaxRecord)
		for lines.Next() {
			line := string(lines.Bytes())
			g := GeneTree{File: lines.File, Line: lines.Number()}
			switch text := strings.TrimSpace(line); {
			case text == "" || text[0] == '#':
				continue
			case line[0] == ' ' || line[0] == '\t':
				if g.Indented = startOfTree.MatchString(text); !g.Indented {
					continue
				}
			default:
				if err := g.parse(text); err != nil {
					yield(GeneTree{}, g.wrap(err))
					return
				}
			}
			if !yield(g, nil) {
				return
			}
			lines.EndRecord() // only here, so that endless comments are refused
		}
		if err := lines.Err(); err != nil {
			yield(GeneTree{}, err)
		}
	}
}

// startOfTree allows for a spreadsheet's quote and a mark such as [&R].
var startOfTree = regexp.MustCompile(`^"?\s*(\[[^\]]*\]\s*)*\(`)

// spacedThousands matches a number like 1 200, lest it be read as 1 and a name.
var spacedThousands = regexp.MustCompile(`^\d{1,3} \d{3}( |$)`)

func (g *GeneTree) parse(line string) error {
	newick, rest, _ := strings.Cut(line, "\t")
	if end := strings.Index(newick, "; "); end >= 0 && !strings.HasSuffix(unquote(newick), ";") {
		newick, rest = line[:end], line[end+1:] // an editor has turned tabs into spaces
	}
	rest = strings.TrimSpace(rest)
	sites, name, tabbed := strings.Cut(rest, "\t")
	if !tabbed && !spacedThousands.MatchString(rest) {
		sites, name, _ = strings.Cut(rest, " ")
	}
	name, _, _ = strings.Cut(strings.TrimSpace(name), "\t")
	g.Name = unquote(name)
	const format = "a line is a Newick tree, the number of sites and a name, separated by tabs"
	if newick = unquote(newick); !strings.Contains(newick, "(") {
		return fmt.Errorf("%s is no tree: %s, and a header needs a # before it", textio.Quote(newick), format)
	}
	var err error
	if g.Tree, err = tree.Parse(newick); err != nil {
		var inner *ParseError
		if errors.As(err, &inner) {
			err = inner.Err // its line is always 1
		}
		if sites == "" {
			err = fmt.Errorf("%w (%s)", err, format)
		}
		return err
	}
	if sites == "" {
		return errors.New("the number of sites is missing: " + format)
	}
	// R writes 100000 as 1e+05. But 1.000 may be a thousand.
	n, err := strconv.ParseFloat(unquote(sites), 64)
	if err != nil || n != math.Trunc(n) || n < 1 || n > MaxCount || strings.HasSuffix(unquote(sites), ".000") {
		return fmt.Errorf("the number of sites is %s, not a plain whole number from 1 to %d", textio.Quote(sites), MaxCount)
	}
	g.Sites = int(n)
	if g.Name == "" {
		g.Name = "line" + strconv.Itoa(g.Line)
	}
	return nil
}

// unquote drops the blanks and the double quotes that R and spreadsheets put
// around a field.
func unquote(field string) string {
	field = strings.TrimSpace(field)
	if len(field) >= 2 && field[0] == '"' && field[len(field)-1] == '"' {
		return strings.ReplaceAll(field[1:len(field)-1], `""`, `"`)
	}
	return field
}

func (g *GeneTree) wrap(err error) error {
	return &ParseError{Package: "geneflow", File: g.File, Line: g.Line, Record: g.Name, Err: err}
}
