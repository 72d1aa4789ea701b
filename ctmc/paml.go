package ctmc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/textio"
	"github.com/ramus-phylo/ramus/seq"
)

// ParseError says where a file could not be read, and why.
type ParseError = textio.ParseError

const (
	aminoAcids = 20
	pamlPairs  = aminoAcids * (aminoAcids - 1) / 2
	// pamlLimit is far above the few kilobytes of a real file.
	pamlLimit = 1 << 20
	// pamlMinFreq stands in for 0, which the readers of the format do not expect.
	pamlMinFreq = 1e-10
)

// ReadPAML reads a protein model in the .dat format of PAML and IQ-TREE: the 190
// exchangeabilities as a lower triangle by rows, then the 20 frequencies, in the
// order ARNDCQEGHILKMFPSTWYV. Notes before and after the numbers are ignored.
// The frequencies are rescaled to add up to 1, and the mean rate to 1.
func ReadPAML(r io.Reader) (*Model, error) { return readPAML(r, "") }

func readPAML(r io.Reader, file string) (*Model, error) {
	lines := textio.NewLines(r, "ctmc", file)
	lines.Limit = pamlLimit
	numbers, err := scanPAML(lines)
	if err != nil {
		return nil, err
	}
	exchange, freqs := make([]float64, pamlPairs), numbers[pamlPairs:]
	for lower, upper := range pamlOrder() {
		exchange[upper] = numbers[lower]
	}
	m, err := named("custom", seq.Protein, exchange, freqs)
	if sum := floats.Sum(freqs); err != nil { // every other fault has been ruled out
		return nil, lines.Errorf("", "the 20 frequencies add up to %.6g, not 1; they must follow a lower triangle of 190 numbers, with no diagonal", sum)
	}
	if m.meanRate == 0 {
		return nil, lines.Errorf("", "every substitution rate is 0")
	}
	if math.Abs(m.meanRate-1) > 1e-9 {
		return nil, lines.Errorf("", "the mean substitution rate, %g, is too small to be scaled to 1", m.meanRate)
	}
	return m, nil
}

func scanPAML(lines *textio.Lines) ([]float64, error) {
	const want = pamlPairs + aminoAcids
	numbers := make([]float64, 0, want)
	var rowLengths []int
	for lines.Next() {
		fields := strings.Fields(string(lines.Bytes()))
		if len(fields) == 0 || isNote(fields[0], len(numbers) == 0) {
			continue
		}
		rowLengths = append(rowLengths, len(fields))
		if len(rowLengths) == 2 && rowLengths[0] == aminoAcids-1 && rowLengths[1] == aminoAcids-2 {
			return nil, lines.Errorf("", "this is an upper triangle; the rows of a .dat file have 1, 2, ..., 19 numbers")
		}
		for _, field := range fields {
			v, err := strconv.ParseFloat(field, 64)
			if err != nil {
				return nil, lines.Errorf("", "%s is not a number; only %d of the 210 (190 exchangeabilities, 20 frequencies) come before it", textio.Quote(field), len(numbers))
			}
			if !inRange(v) {
				return nil, lines.Errorf("", "%s is not between 0 and %g", textio.Quote(field), maxValue)
			}
			if numbers = append(numbers, v); len(numbers) == want {
				return numbers, nil
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return nil, lines.Errorf("", "found %d of the 210 numbers of a PAML .dat file: %w", len(numbers), io.ErrUnexpectedEOF)
}

// isNote reports whether a line that starts with word is a comment or a title.
func isNote(word string, beforeNumbers bool) bool {
	return strings.HasPrefix(word, "#") || strings.HasPrefix(word, "//") ||
		beforeNumbers && unicode.IsLetter(rune(word[0]))
}

// pamlOrder gives the place in the upper triangle of each entry of the lower.
func pamlOrder() []int {
	order := make([]int, 0, pamlPairs)
	for j := range aminoAcids {
		for i := range j {
			order = append(order, pamlPairs-numPairs(aminoAcids-i)+j-i-1)
		}
	}
	return order
}

// WritePAML writes a protein model as a .dat file for codeml or "iqtree2 -m FILE".
// Those programs rescale it to a mean rate of 1, so a note after the numbers
// records the model's own. Frequencies below 1e-10 are raised to that.
func WritePAML(w io.Writer, m *Model) error {
	if !m.alphabet.Equal(seq.Protein) {
		return fmt.Errorf("ctmc: a .dat file holds a protein model, not a %s model", m.alphabet)
	}
	if m.meanRate == 0 {
		return errors.New("ctmc: a .dat file cannot hold a model whose rates are all 0")
	}
	var text bytes.Buffer
	writeRow := func(row []float64) {
		fmt.Fprintln(&text, strings.Trim(fmt.Sprint(row), "[]"))
	}
	lower := make([]float64, pamlPairs)
	for i, upper := range pamlOrder() {
		lower[i] = m.exchange[upper]
	}
	for row := 1; row < aminoAcids; row++ {
		writeRow(lower[numPairs(row):][:row])
	}
	text.WriteByte('\n')
	freqs := m.Freqs()
	for i, f := range freqs {
		freqs[i] = math.Max(f, pamlMinFreq)
	}
	writeRow(freqs)
	fmt.Fprintf(&text, "\nModel %q, written by ramus. Order: ARNDCQEGHILKMFPSTWYV. Mean rate: %.10g.\n", m.name, m.meanRate)
	if _, err := w.Write(text.Bytes()); err != nil {
		return fmt.Errorf("ctmc: %w", err)
	}
	return nil
}
