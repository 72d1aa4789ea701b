package tree

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/internal/nexus"
)

// MaxNodes is the size of the largest tree that is read: some 16 million tips.
const MaxNodes = 1 << 25

// maxAnnotations is the most that one node is read with.
const maxAnnotations = 1 << 16

// parser reads one Newick tree that is held in memory, with or without its
// semicolon. It numbers the nodes in preorder.
type parser struct {
	text  string
	pos   int
	nodes []Node

	badComment   error // one that is unclosed or too large, and has taken the rest of the text
	lengths      int   // how many were read
	commaLengths int   // how many of them look like 0,25
}

// parseNewick reads the tree in src. It also returns the line of an error.
func parseNewick(src nexus.Lexer) (t *Tree, line int, err error) {
	p := parser{text: src.Text}
	if t, err = p.tree(); err != nil {
		return nil, p.line(src.Line), err
	}
	return t, 0, nil
}

func (p *parser) line(first int) int { return first + strings.Count(p.text[:p.pos], "\n") }

func (p *parser) tree() (*Tree, error) {
	t := &Tree{Rooting: p.preamble()}
	start := p.pos
	size := countNodes(p.text[p.pos:])
	if size > MaxNodes {
		return nil, errTooManyNodes
	}
	p.nodes = make([]Node, 0, size)
	children := make([]int, 0, size) // shared by all Children slices

	// waiting holds each unclosed node followed by its children so far, and
	// open says where in it each unclosed node stands.
	waiting, open := make([]int, 0, 64), make([]int, 0, 32)
	for {
		v := len(p.nodes)
		if v == MaxNodes {
			return nil, errTooManyNodes
		}
		p.nodes = append(p.nodes, Node{})
		waiting = append(waiting, v)
		if p.skip(&p.nodes[v]) == '(' {
			p.pos++
			open = append(open, len(waiting)-1)
			continue
		}
		if v == 0 && !p.isLoneTip() {
			return nil, p.notATree()
		}
		next, err := p.nodeText(&p.nodes[v])
		for ; err == nil && next == ')' && len(open) > 0; next, err = p.nodeText(&p.nodes[v]) {
			p.pos++
			at, first := open[len(open)-1], len(children)
			children = append(children, waiting[at+1:]...)
			v, waiting, open = waiting[at], waiting[:at+1], open[:len(open)-1]
			p.nodes[v].Children = children[first:len(children):len(children)]
		}
		if next == ';' && len(open) == 0 {
			p.pos++
			if p.skip(new(Node)) != endOfText {
				return nil, fmt.Errorf("unexpected %s after the tree's semicolon", p.ahead())
			}
			next = endOfText
		}
		switch {
		case err != nil:
			return nil, err
		case next == ',' && len(open) > 0:
			p.pos++
		case p.badComment != nil:
			return nil, p.badComment
		case next != endOfText || len(open) > 0:
			return nil, p.unexpected(next, len(open))
		case p.commaLengths > 1 && 2*p.commaLengths > p.lengths:
			p.pos = start
			return nil, errors.New("the lengths seem to have decimal commas; Newick needs points")
		default:
			t.Nodes = p.nodes
			return t, nil
		}
	}
}

// countNodes estimates the number of nodes. Only quoted punctuation misleads it.
func countNodes(text string) int {
	n := 1
	for text != "" {
		var plain string
		plain, text, _ = strings.Cut(text, "[")
		n += strings.Count(plain, "(") + strings.Count(plain, ",")
		_, text, _ = strings.Cut(text, "]")
	}
	return n
}

// preamble passes what stands before the tree: comments, and the line of
// counts with which PAML and PHYLIP open a file.
func (p *parser) preamble() Rooting {
	if rest := strings.TrimLeft(p.text, "0123456789 \t\r\n"); strings.HasPrefix(rest, "(") {
		p.pos = strings.LastIndexByte(p.text[:len(p.text)-len(rest)], '\n') + 1
	}
	rooting := Unstated
	for p.skipBlanks() == '[' {
		switch comment := strings.TrimSpace(p.comment()); comment {
		case "&R", "&r":
			rooting = Rooted
		case "&U", "&u":
			rooting = Unrooted
		}
	}
	return rooting
}

// isLoneTip tells a tree of one tip from the start of some other kind of file.
func (p *parser) isLoneTip() bool {
	rest := strings.TrimSpace(p.text[p.pos:])
	if rest == "" || rest[0] == '\'' || rest[0] == '"' {
		return rest != ""
	}
	if end := strings.IndexAny(rest, ":[;"); end >= 0 {
		rest = rest[:end]
	}
	return rest != "" && !needsQuotes(rest) && !strings.ContainsAny(rest[:1], reservedFirst)
}

const endOfText = -1

// skipBlanks returns the next byte that is not white space, or endOfText.
func (p *parser) skipBlanks() int {
	for ; p.pos < len(p.text); p.pos++ {
		if c := p.text[p.pos]; c > ' ' {
			return int(c)
		}
	}
	return endOfText
}

// skip is skipBlanks that also passes comments, and gives their annotations to node.
func (p *parser) skip(node *Node) int {
	c := p.skipBlanks()
	for ; c == '['; c = p.skipBlanks() {
		node.Annotations = appendParsedAnnotations(node.Annotations, p.comment())
		if len(node.Annotations) > maxAnnotations {
			p.pos, p.badComment = len(p.text), fmt.Errorf("%w: the limit for one node is %d annotations", ErrTooLarge, maxAnnotations)
		}
	}
	return c
}

func (p *parser) comment() string {
	n, err := nexus.CommentLen(p.text[p.pos:])
	p.badComment = err
	comment := strings.TrimSuffix(p.text[p.pos+1:p.pos+n], "]")
	p.pos += n
	return unwrap(comment)
}

// nodeText reads the label, length, mark and comments of a node, and returns
// the byte that follows them.
func (p *parser) nodeText(node *Node) (next int, err error) {
	next = p.skip(node)
	switch next {
	case ':', ',', ')':
	case '\'', '"':
		label, n, err := nexus.Unquote(p.text[p.pos:])
		if err != nil {
			return 0, err
		}
		p.pos += n
		node.Label = unwrap(label)
		next = p.skipMark(node)
	default:
		node.Label = p.word()
		// A name may hold # or $, so on a tip a mark must follow a blank.
		if at := markIndex(node.Label); at == 0 && !node.IsTip() || at > 0 && node.Label[at-1] <= ' ' {
			node.Label = takeMark(node, node.Label, at)
		}
		next = p.skipMark(node)
	}
	if next != ':' {
		return next, nil
	}
	p.pos++
	p.skip(node)
	if err := p.length(node); err != nil {
		return 0, err
	}
	return p.skipMark(node), nil
}

func (p *parser) length(node *Node) error {
	start := p.pos
	word := p.word()
	length, err := strconv.ParseFloat(word, 64)
	if err != nil {
		if at := markIndex(word); at > 0 {
			length, err = strconv.ParseFloat(takeMark(node, word, at), 64)
		}
	}
	if err != nil || math.IsNaN(length) || math.IsInf(length, 0) {
		p.pos = start
		return fmt.Errorf("%w: %.40q%s", errLength, word, p.behind())
	}
	node.Length, node.HasLength = length, true
	p.lengths++
	if length == math.Trunc(length) && p.atDecimalComma() {
		p.commaLengths++
	}
	return nil
}

// atDecimalComma reports whether a comma and a number follow, which would be
// read as a tip without a length.
func (p *parser) atDecimalComma() bool {
	rest, ok := strings.CutPrefix(p.text[p.pos:], ",")
	if !ok || rest == "" || rest[0] < '0' || rest[0] > '9' {
		return false
	}
	rest = strings.TrimLeft(rest, "0123456789eE+-")
	return rest != "" && (rest[0] == ',' || rest[0] == ')')
}

// word reads up to the next punctuation. Inner blanks are kept.
func (p *parser) word() string {
	rest, n, wrapped := p.text[p.pos:], 0, false
	for ; n < len(rest) && !endsWord[rest[n]]; n++ {
		if rest[n] < ' ' {
			wrapped = true
		}
	}
	p.pos += n
	if wrapped {
		return strings.TrimSpace(unwrap(rest[:n]))
	}
	return strings.TrimSpace(rest[:n])
}

var endsWord = [256]bool{'(': true, ')': true, '[': true, ']': true, ',': true, ':': true, ';': true}

// unwrap drops line breaks: old programs wrap at a fixed width, even in a name.
func unwrap(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\n", ""), "\r", "")
}

// markKey is the annotation that keeps PAML's branch (#1) and clade ($1) marks.
const markKey = "paml"

// markIndex returns where a mark that ends word starts, or -1.
func markIndex(word string) int {
	at := len(word) - 1
	for at >= 0 && '0' <= word[at] && word[at] <= '9' {
		at--
	}
	if at < 0 || at == len(word)-1 || word[at] != '#' && word[at] != '$' {
		return -1
	}
	return at
}

// takeMark moves the mark at word[at:] to node and returns the rest of word.
func takeMark(node *Node, word string, at int) string {
	node.Annotations = append(node.Annotations, Annotation{markKey, word[at:]})
	return strings.TrimSpace(word[:at])
}

// skipMark is skip that also takes a mark standing on its own.
func (p *parser) skipMark(node *Node) int {
	c := p.skip(node)
	if c != '#' && c != '$' {
		return c
	}
	start := p.pos
	word := p.word()
	if markIndex(word) != 0 {
		p.pos = start
		return c
	}
	takeMark(node, word, 0)
	return p.skip(node)
}

var errTooManyNodes = fmt.Errorf("%w: the limit for one tree is %d nodes", ErrTooLarge, MaxNodes)

// At the end of the input, either of these is a tree that was cut.
var (
	errUnclosed = errors.New(`a "(" is not closed`)
	errLength   = errors.New("a branch length is not a finite number")
)

func (p *parser) notATree() error {
	return fmt.Errorf(`not a Newick or NEXUS tree: found %s where "(" should be`, p.ahead())
}

func (p *parser) unexpected(c, depth int) error {
	hint := "a name that holds punctuation needs quotes"
	switch {
	case c == endOfText || c == ';':
		return fmt.Errorf("%w where the tree ends,%s", errUnclosed, p.behind())
	case depth > 0:
		hint = "a comma is missing, or " + hint
	case c == ')' || c == ',':
		hint = `a "(" is missing`
	default:
		hint = "each tree must end with a semicolon"
	}
	return fmt.Errorf("unexpected %s%s: %s", p.ahead(), p.behind(), hint)
}

// ahead and behind quote the text around the position, since a line number says
// little about a tree on one line.
func (p *parser) ahead() string {
	line, _, _ := strings.Cut(p.text[p.pos:], "\n")
	return fmt.Sprintf("%.20q", line)
}

func (p *parser) behind() string {
	return fmt.Sprintf(" after %q", strings.TrimSpace(strings.ToValidUTF8(p.text[max(0, p.pos-30):p.pos], "")))
}
