package seq

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ramus-phylo/ramus/internal/nexus"
	"github.com/ramus-phylo/ramus/internal/textio"
)

// lineWidth is the number of letters on a line of FASTA or Clustal.
const lineWidth = 60

// WriteFASTA writes rows, aligned or not, with 60 letters on a line.
//
// Names are written as they are. One that holds a blank reads back as a name and
// a description, which [MatchNames] still finds. Nothing is written if a row has
// no name, a line break in its header, or a letter that no reader would take.
func WriteFASTA(w io.Writer, rows []Sequence) error {
	if err := checkWritable(rows); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for _, row := range rows {
		writeLine(out, ">", row.Header())
		for start := 0; start < len(row.Letters); start += lineWidth {
			writeLine(out, row.Letters[start:min(start+lineWidth, len(row.Letters))])
		}
	}
	return flush(out)
}

// Write writes an alignment in the given format; "" means FASTA.
//
// A2M, A3M and Stockholm record Insert, in the case of the letters. Only FASTA,
// A2M and A3M keep descriptions. PHYLIP is relaxed and sequential, as PAML and
// IQ-TREE read it. In PHYLIP, Stockholm and Clustal a name ends at a blank, so
// blanks become '_'. Nothing is written if two names would read back as one.
func Write(w io.Writer, a Alignment, format Format) error {
	format, err := ParseFormat(string(format))
	if err != nil {
		return err
	}
	if err := a.Validate(); err != nil {
		return err
	}
	if err := checkWritable(a.Rows); err != nil {
		return err
	}
	switch format {
	case VCF, MS:
		return fmt.Errorf("seq: the %s format can be read but not written", format)
	case "", FASTA:
		return WriteFASTA(w, a.Rows)
	case A2M:
		return WriteFASTA(w, markInserts(a, "."))
	case A3M:
		return WriteFASTA(w, markInserts(a, ""))
	}
	if a.Columns() == 0 {
		return inFamily(a.Name, fmt.Errorf("the %s format cannot hold an alignment with no columns", format))
	}
	labels, err := rowLabels(a.Names(), format)
	if err != nil {
		return inFamily(a.Name, err)
	}
	out := bufio.NewWriter(w)
	switch format {
	case Stockholm:
		writeLine(out, "# STOCKHOLM 1.0")
		if a.Name != "" {
			writeLine(out, "#=GF ID ", oneWord(a.Name))
		}
		for i, row := range markInserts(a, ".") {
			writeLine(out, labels[i], row.Letters)
		}
		writeLine(out, "//")
	case Clustal:
		writeLine(out, "CLUSTAL multiple sequence alignment")
		writeLine(out)
		for start := 0; start < a.Columns(); start += lineWidth {
			writeLine(out)
			writeRows(out, labels, a.Rows, start, min(start+lineWidth, a.Columns()))
		}
	case NEXUS:
		writeLine(out, fmt.Sprintf("#NEXUS\nbegin data;\ndimensions ntax=%d nchar=%d;\nformat datatype=%s gap=- missing=?;\nmatrix",
			len(a.Rows), a.Columns(), nexusDataType(a)))
		writeRows(out, labels, a.Rows, 0, a.Columns())
		writeLine(out, ";\nend;")
	default: // one block is valid in both of PHYLIP's layouts
		writeLine(out, fmt.Sprint(len(a.Rows), a.Columns()))
		writeRows(out, labels, a.Rows, 0, a.Columns())
	}
	return flush(out)
}

// writeLine leaves errors to flush: a bufio.Writer keeps its first.
func writeLine(out *bufio.Writer, parts ...string) {
	for _, part := range parts {
		_, _ = out.WriteString(part)
	}
	_ = out.WriteByte('\n')
}

func flush(out *bufio.Writer) error {
	if err := out.Flush(); err != nil {
		return fmt.Errorf("seq: %w", err)
	}
	return nil
}

// writeRows writes every gap as '-', since PHYLIP and NEXUS take a dot for a
// copy of the first row.
func writeRows(out *bufio.Writer, labels []string, rows []Sequence, start, end int) {
	for i, row := range rows {
		writeLine(out, labels[i], strings.ReplaceAll(row.Letters[start:end], ".", "-"))
	}
}

func checkWritable(rows []Sequence) error {
	for i, row := range rows {
		if strings.TrimSpace(row.Name) == "" {
			return fmt.Errorf("seq: row %d has no name", i+1)
		}
		if strings.ContainsAny(row.Header(), "\r\n") {
			return fmt.Errorf("seq: the header %s holds a line break", textio.Quote(row.Header()))
		}
		for j := range len(row.Letters) {
			if c := row.Letters[j]; dotsKept[c] == 0 || c == ';' {
				return fmt.Errorf("seq: sequence %s: column %d: %+q cannot be written", textio.Quote(row.Name), j+1, c)
			}
		}
	}
	return nil
}

// markInserts puts match columns in upper case and insert columns in lower
// case, with padding for their gaps. An unknown that has no case becomes x.
func markInserts(a Alignment, padding string) []Sequence {
	rows := slices.Clone(a.Rows)
	var marked []byte
	for i, row := range rows {
		marked = marked[:0]
		for j, c := range []byte(strings.ToUpper(row.Letters)) {
			switch {
			case a.Insert == nil || !a.Insert[j]:
				marked = append(marked, dotsAsGaps[c])
			case isGap(c):
				marked = append(marked, padding...)
			case isUpper(c):
				marked = append(marked, c-'A'+'a')
			default:
				marked = append(marked, 'x')
			}
		}
		rows[i].Letters = string(marked)
	}
	return rows
}

func oneWord(name string) string {
	return strings.Join(strings.FieldsFunc(name, unicode.IsSpace), "_")
}

// rowLabels returns the names as the format needs them, padded to one width
// that also suits strict PHYLIP and the two spaces that PAML wants.
func rowLabels(names []string, format Format) ([]string, error) {
	labels, keys := make([]string, len(names)), make([]string, len(names))
	width := 10
	for i, name := range names {
		labels[i] = oneWord(name)
		keys[i] = labels[i]
		if format == NEXUS {
			labels[i], keys[i] = nexusWord(name), nexus.TaxonKey(name)
		} else if format == Stockholm && labels[i][0] == '#' {
			return nil, fmt.Errorf("the name %s would be a comment in Stockholm", textio.Quote(name))
		}
		width = max(width, utf8.RuneCountInString(labels[i])+2)
	}
	for i, label := range labels {
		labels[i] = fmt.Sprintf("%-*s", width, label)
	}
	return labels, checkDistinct(keys, "rows")
}

func nexusWord(name string) string {
	if strings.ContainsAny(name, "()[]{}/\\,;:=*'\"`+-<>") || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' }) {
		return "'" + strings.ReplaceAll(name, "'", "''") + "'"
	}
	return name
}

func nexusDataType(a Alignment) string {
	switch GuessAlphabet(Family(a)) {
	case Protein:
		return "protein"
	case Binary:
		return `standard symbols="01"`
	}
	if slices.ContainsFunc(a.Rows, func(s Sequence) bool { return strings.ContainsAny(s.Letters, "Uu") }) {
		return "rna"
	}
	return "dna"
}
