package seq

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ramus-phylo/ramus/internal/nexus"
	"github.com/ramus-phylo/ramus/internal/textio"
)

// nexusFile is what the commands read so far say about the next matrix.
type nexusFile struct {
	*parser
	offset   int               // lines before the text that the NEXUS reader sees
	spelling map[string]string // the first spelling of each taxon, by key
	taxa     []string          // of the latest TAXLABELS
	block    nexusBlock
}

type nexusBlock struct {
	title               string
	rows, columns       int
	ownTaxa             bool
	interleaved         bool
	alphabet            *Alphabet // nil for other data types
	gap, missing, match byte
	equates             map[byte]byte
}

func (p *parser) nexus(emit func(Family) error) error {
	p.Next()
	n := &nexusFile{parser: p, offset: p.Number() - 1, spelling: map[string]string{}}
	commands := nexus.NewReader(p.Rest(), p.Limit)
	for found := false; ; {
		cmd, err := commands.Next()
		switch {
		case errors.Is(err, io.EOF) && found:
			return nil
		case errors.Is(err, io.EOF):
			return p.ErrorfAt(0, "", "%w: the file has no DATA or CHARACTERS block with a MATRIX", ErrNoSequences)
		case err != nil:
			return n.errorf(commands.Line(), "", "%w", err)
		}
		if cmd.Block != "taxa" && cmd.Block != "data" && cmd.Block != "characters" {
			continue
		}
		switch cmd.Name {
		case "begin":
			n.block = nexusBlock{ownTaxa: cmd.Block == "data", missing: '?', match: '.'}
		case "title":
			n.block.title = strings.Clone(cmd.Next().Text)
		case "taxlabels":
			err = n.taxLabels(&cmd.Lexer)
		case "dimensions":
			err = n.dimensions(&cmd.Lexer)
		case "format":
			err = n.dataFormat(&cmd.Lexer)
		case "matrix":
			var rows []Sequence
			if rows, err = n.matrix(&cmd.Lexer); err == nil {
				found, err = true, emit(Family{Name: n.block.title, Rows: rows})
			}
		}
		if err != nil {
			return err
		}
	}
}

func (n *nexusFile) errorf(line int, record, format string, args ...any) error {
	return n.ErrorfAt(line+n.offset, record, format, args...)
}

// taxon returns the first spelling of a name, and whether it was seen before.
func (n *nexusFile) taxon(name string) (string, bool) {
	first, known := n.spelling[nexus.TaxonKey(name)]
	if !known {
		first = strings.Clone(name)
		n.spelling[nexus.TaxonKey(first)] = first
	}
	return first, known
}

func (n *nexusFile) taxLabels(lex *nexus.Lexer) error {
	n.taxa = nil
	for tok := lex.Next(); tok.Kind != nexus.End; tok = lex.Next() {
		if err := n.Charge(rowCost + len(tok.Text)); err != nil {
			return err
		}
		if tok.IsName() {
			name, _ := n.taxon(tok.Text)
			n.taxa = append(n.taxa, name)
		}
	}
	return nil
}

// setting reads "key" or "key = value".
func setting(lex *nexus.Lexer) (key nexus.Token, value string) {
	if key = lex.Next(); lex.Accept("=") {
		value = lex.Next().Text
	}
	return key, value
}

func (n *nexusFile) dimensions(lex *nexus.Lexer) error {
	for key, value := setting(lex); key.Kind != nexus.End; key, value = setting(lex) {
		count, err := strconv.Atoi(value)
		switch {
		case key.Is("newtaxa"):
			n.block.ownTaxa = true
		case !key.Is("ntax") && !key.Is("nchar"):
		case err != nil || count < 1:
			return n.errorf(key.Line, "", "%s must be a positive whole number, not %s", key.Text, textio.Quote(value))
		case key.Is("ntax"):
			n.block.rows = count
		default:
			n.block.columns = count
		}
	}
	return nil
}

func (n *nexusFile) dataFormat(lex *nexus.Lexer) error {
	b := &n.block
	symbols := map[string]*byte{"gap": &b.gap, "missing": &b.missing, "matchchar": &b.match}
	for key, value := setting(lex); key.Kind != nexus.End; key, value = setting(lex) {
		name, lower := strings.ToLower(key.Text), strings.ToLower(value)
		on := lower != "no" && lower != "false"
		switch name {
		case "gap", "missing", "matchchar":
			if len(value) != 1 {
				return n.errorf(key.Line, "", "%s must be one character, not %s", key.Text, textio.Quote(value))
			}
			*symbols[name] = value[0]
		case "interleave", "interleaved":
			b.interleaved = on
		case "datatype":
			switch lower {
			case "dna", "rna", "nucleotide":
				b.alphabet = DNA
			case "protein":
				b.alphabet = Protein
			case "continuous", "mixed":
				return n.errorf(key.Line, "", "datatype=%s is not a set of sequences in one alphabet", value)
			}
		case "equate":
			if err := n.equate(&nexus.Lexer{Text: value, Line: key.Line}); err != nil {
				return err
			}
		case "transpose", "nolabels", "tokens", "labels":
			if on != (name == "labels") {
				return n.errorf(key.Line, "", "a matrix with the setting %s is not supported; export it with one labeled row for each taxon", key.Text)
			}
		}
	}
	return nil
}

// equate reads definitions such as "Z={AG} O=A".
func (n *nexusFile) equate(lex *nexus.Lexer) error {
	n.block.equates = map[byte]byte{}
	for key := lex.Next(); key.Kind != nexus.End; key = lex.Next() {
		if len(key.Text) != 1 || !lex.Accept("=") {
			return n.errorf(key.Line, "", "want a letter and '=' in EQUATE, not %s", textio.Quote(key.Text))
		}
		meaning, err := n.sites(lex.Next(), lex, "")
		if err != nil {
			return err
		}
		if len(meaning) != 1 {
			return n.errorf(key.Line, "", "EQUATE must give one state or set for %s", key.Text)
		}
		n.block.equates[key.Text[0]] = meaning[0]
	}
	return nil
}

// sites returns the letters of a token. A set, {AG} or (AG), becomes the one
// letter that covers it most narrowly.
func (n *nexusFile) sites(tok nexus.Token, lex *nexus.Lexer, row string) (string, error) {
	if tok.Kind == nexus.Word {
		return tok.Text, nil
	}
	closing := map[string]string{"{": "}", "(": ")"}[tok.Text]
	if closing == "" || tok.Kind != nexus.Punct {
		return "", n.errorf(tok.Line, row, "%s cannot be part of a sequence; is the row shorter than NCHAR?", textio.Quote(tok.Text))
	}
	a := n.block.alphabet
	var set uint64
	for member := lex.Next(); !member.Is(closing); member = lex.Next() {
		if member.Kind != nexus.Word && !member.Is(",") {
			return "", n.errorf(tok.Line, row, "the set opened by %s is not closed", tok.Text)
		}
		if a == nil || member.Is(",") {
			continue
		}
		for _, c := range []byte(member.Text) {
			if !a.Valid(a.symbols[c]) {
				return "", n.errorf(member.Line, row, "%+q in a set is not a letter of the %s alphabet", c, a)
			}
			set |= a.States(a.symbols[c])
		}
	}
	if set == 0 {
		return "?", nil
	}
	return a.letters[a.covering(set)], nil
}

// letterTable gives what each byte of the matrix stands for, with '.' for a
// copy of the first row.
func (b *nexusBlock) letterTable() *letterTable {
	t := *dotsAsGaps
	set := func(c, meaning byte) {
		if t[c] = meaning; isLower(c) || isUpper(c) {
			t[c^('a'-'A')] = meaning
		}
	}
	for _, c := range slices.Sorted(maps.Keys(b.equates)) {
		set(c, b.equates[c])
	}
	set(b.match, '.')
	if b.alphabet == nil || b.alphabet.symbols[b.missing] != b.alphabet.unknown {
		set(b.missing, '?')
	}
	if b.gap != 0 {
		set(b.gap, '-')
	}
	return &t
}

type nexusRow struct {
	name    string
	line    int
	letters []byte
}

func (n *nexusFile) matrix(lex *nexus.Lexer) ([]Sequence, error) {
	b, start := &n.block, lex.Line
	if b.columns == 0 {
		return nil, n.errorf(start, "", "MATRIX needs DIMENSIONS with NCHAR before it")
	}
	table := b.letterTable()
	var rows []nexusRow
	index := map[string]int{}
	for label := lex.Next(); label.Kind != nexus.End; label = lex.Next() {
		name, err := n.rowName(label)
		if err != nil {
			return nil, err
		}
		i, again := index[name]
		if again && (!b.interleaved || len(rows[i].letters) == b.columns) {
			return nil, n.duplicate(name, rows[i].line+n.offset, label.Line+n.offset)
		}
		if !again {
			if err := n.Charge(rowCost); err != nil {
				return nil, err
			}
			i, index[name] = len(rows), len(rows)
			rows = append(rows, nexusRow{name: name, line: label.Line})
		}
		if err := n.extendRow(&rows[i], lex, table); err != nil {
			return nil, err
		}
	}
	want := b.rows
	if want == 0 && !b.ownTaxa {
		want = len(n.taxa)
	}
	if len(rows) == 0 {
		return nil, n.errorf(start, "", "%w in the matrix", ErrNoSequences)
	}
	sequences, err := n.resolve(rows)
	if err == nil && want > 0 && len(rows) != want {
		return nil, n.errorf(start, "", "NTAX is %d, but the matrix has %d rows", want, len(rows))
	}
	return sequences, err
}

func (n *nexusFile) rowName(label nexus.Token) (string, error) {
	if !label.IsName() || label.Text == "" {
		return "", n.errorf(label.Line, "", "want the name of a taxon, not %s; is the row before longer than NCHAR?", textio.Quote(label.Text))
	}
	name, known := n.taxon(label.Text)
	if known || n.block.ownTaxa || n.taxa == nil {
		return name, nil
	}
	delete(n.spelling, nexus.TaxonKey(name))
	if number, err := strconv.Atoi(name); err == nil && 1 <= number && number <= len(n.taxa) {
		return n.taxa[number-1], nil
	}
	return "", n.errorf(label.Line, name, "the taxon is not among the TAXLABELS")
}

// extendRow reads up to the end of the line if the matrix is interleaved, and
// otherwise until the row is full.
func (n *nexusFile) extendRow(row *nexusRow, lex *nexus.Lexer, table *letterTable) error {
	b := &n.block
	for b.interleaved || len(row.letters) < b.columns {
		before := *lex
		tok := lex.Next()
		if tok.Kind == nexus.End || b.interleaved && tok.StartsLine {
			*lex = before
			break
		}
		sites, err := n.sites(tok, lex, row.name)
		if err != nil {
			return err
		}
		if length := len(row.letters) + len(sites); length > b.columns {
			if tok.StartsLine && len(row.letters) > 0 {
				return n.errorf(row.line, row.name, "NCHAR is %d, but the row has %d columns before %s, which does not fit as the rest", b.columns, len(row.letters), textio.Quote(sites))
			}
			return n.errorf(tok.Line, row.name, "NCHAR is %d, but the row from line %d runs to %d columns; is a row too long or too short, or INTERLEAVE missing?", b.columns, row.line+n.offset, length)
		}
		row.letters = slices.Grow(row.letters, len(sites))
		for i, c := range []byte(sites) {
			if table[c] == 0 {
				r, _ := utf8.DecodeRuneInString(sites[i:])
				return n.errorf(tok.Line, row.name, "%+q cannot be part of a sequence", r)
			}
			row.letters = append(row.letters, table[c])
		}
	}
	return nil
}

// resolve checks the lengths and fills in the copies of the first row.
func (n *nexusFile) resolve(rows []nexusRow) ([]Sequence, error) {
	sequences := make([]Sequence, len(rows))
	for i, row := range rows {
		if len(row.letters) != n.block.columns {
			return nil, n.errorf(row.line, row.name, "NCHAR is %d, but the row has %d columns", n.block.columns, len(row.letters))
		}
		for j, c := range row.letters {
			if c == '.' && i == 0 {
				return nil, n.errorf(row.line, row.name, "column %d of the first row is the match character %q; if it is a gap, declare GAP=%c", j+1, n.block.match, n.block.match)
			} else if c == '.' {
				row.letters[j] = sequences[0].Letters[j]
			}
		}
		sequences[i] = Sequence{Name: row.name, Letters: string(row.letters)}
		rows[i].letters = nil
	}
	return sequences, nil
}
