package tree

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/internal/nexus"
)

// nexusSource reads the TREES blocks of a NEXUS file.
type nexusSource struct {
	commands *nexus.Reader

	taxa      []string            // of the TAXA block in force
	title     string              // of the TAXA block being read
	titled    map[string][]string // the TAXA blocks that a LINK can name
	translate map[string]string   // of the current block

	declared  map[string]bool   // the exact names in TAXLABELS and TRANSLATE
	spellings map[string]string // the first declared name of each nexus.TaxonKey
}

func (s *nexusSource) next(n int) (*Tree, int, error) {
	for {
		cmd, err := s.commands.Next()
		if cmd.Name == "tree*" {
			cmd.Name = "tree"
		}
		isTree := cmd.Block == "trees" && (cmd.Name == "tree" || cmd.Name == "utree")
		switch {
		case err != nil && isTree:
			return nil, s.commands.Line(), readError(n, err)
		case errors.Is(err, io.EOF):
			return nil, 0, io.EOF
		case err != nil:
			return nil, s.commands.Line(), err
		case isTree:
			return s.tree(&cmd)
		case cmd.Name == "tree" && cmd.Block == "":
			return nil, cmd.Line, errors.New(`a tree stands outside any block: "Begin trees;" is missing`)
		case cmd.Block == "trees" && hidesTree(cmd.Lexer):
			return nil, cmd.Line, fmt.Errorf("the %.20q command holds a tree: it is misspelled or lacks its semicolon", cmd.Name)
		case cmd.Name == "begin":
			s.title, s.translate = "", nil
		case cmd.Name == "title":
			s.title = strings.ToLower(cmd.Next().Text)
		case (cmd.Name == "taxlabels" || cmd.Name == "translate") && tooManyNames(cmd.Lexer):
			return nil, cmd.Line, errTooManyNodes
		case cmd.Name == "taxlabels":
			s.readTaxa(&cmd)
		case cmd.Block == "trees" && cmd.Name == "link":
			if cmd.Accept("taxa") && cmd.Accept("=") {
				s.taxa = s.titled[strings.ToLower(cmd.Next().Text)]
			}
		case cmd.Block == "trees" && cmd.Name == "translate":
			if err := s.readTranslate(&cmd); err != nil {
				return nil, cmd.Line, err
			}
		}
	}
}

// hidesTree reports whether a command that would be skipped holds "= (", as it
// does if it is misspelled or has run on into a tree for lack of a semicolon.
func hidesTree(rest nexus.Lexer) bool {
	for tok := rest.Next(); tok.Kind != nexus.End; tok = rest.Next() {
		if tok.Is("=") && rest.Accept("(") {
			return true
		}
	}
	return false
}

// tooManyNames counts a list before any of it is stored. A Translate entry has
// two names, as a binary tree has two nodes for each tip.
func tooManyNames(list nexus.Lexer) bool {
	if len(list.Text) < 2*MaxNodes {
		return false
	}
	names := 0
	for tok := list.Next(); tok.Kind != nexus.End && names <= MaxNodes; tok = list.Next() {
		if tok.IsName() {
			names++
		}
	}
	return names > MaxNodes
}

func (s *nexusSource) readTaxa(cmd *nexus.Command) {
	s.taxa = nil
	for tok := cmd.Next(); tok.Kind != nexus.End; tok = cmd.Next() {
		if tok.IsName() {
			name := unwrap(tok.Text)
			s.declare(name)
			s.taxa = append(s.taxa, name)
		}
	}
	if s.titled == nil {
		s.titled = make(map[string][]string)
	}
	s.titled[s.title] = s.taxa
}

func (s *nexusSource) readTranslate(cmd *nexus.Command) error {
	s.translate = make(map[string]string)
	var names []string
	for key := cmd.Next(); key.Kind != nexus.End; key = cmd.Next() {
		name := cmd.Next()
		if !key.IsName() || !name.IsName() || !cmd.Accept(",") && cmd.Peek().Kind != nexus.End {
			return fmt.Errorf("the Translate entry %.40q is not a key, a name and a comma; a name with blanks or punctuation needs quotes", key.Text+" "+name.Text)
		}
		if first, ok := s.translate[key.Text]; ok {
			return fmt.Errorf("the Translate key %q stands for both %q and %q", key.Text, first, name.Text)
		}
		s.translate[key.Text] = s.spell(unwrap(name.Text))
		names = append(names, s.translate[key.Text])
	}
	// Only now, so that two keys for a_b and 'a b' stay two taxa.
	for _, name := range names {
		s.declare(name)
	}
	return nil
}

func (s *nexusSource) declare(name string) {
	if s.declared == nil {
		s.declared, s.spellings = make(map[string]bool), make(map[string]string)
	}
	s.declared[name] = true
	if key := nexus.TaxonKey(name); s.spellings[key] == "" {
		s.spellings[key] = name
	}
}

// spell returns the declared spelling of a taxon, since a_b and 'a b' are one.
func (s *nexusSource) spell(name string) string {
	if s.declared[name] {
		return name
	}
	if spelling, ok := s.spellings[nexus.TaxonKey(name)]; ok {
		return spelling
	}
	return name
}

// tree reads the rest of "TREE [*] name = newick".
func (s *nexusSource) tree(cmd *nexus.Command) (*Tree, int, error) {
	var words []string
	for tok := cmd.Next(); !tok.Is("="); tok = cmd.Next() {
		if !tok.IsName() {
			return nil, tok.Line, errors.New(`a tree must be written as "tree NAME = (...);"`)
		}
		if tok.Kind == nexus.Word && len(words) == 0 {
			tok.Text = strings.TrimPrefix(tok.Text, "*") // marks the default tree
		}
		if tok.Text != "" {
			words = append(words, unwrap(tok.Text))
		}
	}
	t, line, err := parseNewick(cmd.Lexer)
	if err != nil {
		return nil, line, err
	}
	// Line breaks mean nothing in a tree, so the next line would pass for a label.
	if before, ok := strings.CutSuffix(cmd.Text, t.Nodes[t.Root].Label); ok &&
		strings.EqualFold(t.Nodes[t.Root].Label, "end") && !strings.HasSuffix(before, ")") {
		return nil, cmd.Line, errors.New("the tree before End has no semicolon")
	}
	t.Name = strings.Join(words, " ")
	if cmd.Name == "utree" {
		t.Rooting = Unrooted
	}
	for v := range t.Nodes {
		if node := &t.Nodes[v]; node.IsTip() {
			node.Label = s.taxon(node.Label)
		}
	}
	return t, 0, nil
}

// taxon resolves a tip, which is a Translate key or a name. In a block without
// Translate it may also be a position in the list of taxa.
func (s *nexusSource) taxon(tip string) string {
	if name, ok := s.translate[tip]; ok {
		return name
	}
	if s.translate == nil && len(s.taxa) > 0 && !s.declared[tip] {
		if i, err := strconv.Atoi(tip); err == nil && 1 <= i && i <= len(s.taxa) {
			return s.taxa[i-1]
		}
	}
	return s.spell(tip)
}
