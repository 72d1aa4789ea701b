package em

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// dnaFamilies gives each DNA matrix as six digits for AC, AG, AT, CG, CT and GT,
// equal digits being equal rates, with its names under equal and under unequal
// base frequencies.
var dnaFamilies = []struct{ ties, equal, unequal string }{
	{"000000", "JC JC69", "F81"},
	{"010010", "K80 K2P", "HKY HKY85"},
	{"010020", "TNE TNEF TRNEF", "TN TN93 TRN"},
	{"012210", "K3P K81 TPM1", "K3PU K81U K81UF TPM1U TPM1UF"},
	{"121020", "", "TPM2U TPM2UF"},
	{"120120", "", "TPM3U TPM3UF"},
	{"012230", "TIME TIMEF", "TIM TIM1"},
	{"121030", "TIM2E TIM2EF", "TIM2"},
	{"120130", "TIM3E TIM3EF", "TIM3"},
	{"123420", "TVME TVMEF", "TVM"},
	{"123450", "SYM", "GTR REV"},
}

var (
	tiesPattern     = regexp.MustCompile(`^\d{6}$`)
	profilesPattern = regexp.MustCompile(`^C([1-6]0)$`)
)

// Typical values, from which a search starts.
const startKappa, startOmega = 2, 0.5

// setMatrix reads the first term of a model string.
func (s *ModelSpec) setMatrix(text string, opt ModelOptions) error {
	t, badValues := parseTerm(text)
	for _, family := range dnaFamilies {
		equal := slices.Contains(strings.Fields(family.equal), t.name)
		if equal || slices.Contains(strings.Fields(family.unequal), t.name) {
			return cmp.Or(badValues, s.setDNA(t, family.ties, equal))
		}
	}
	s.exchange = FixedExchange
	switch t.name {
	case "GY", "GY94":
		return cmp.Or(badValues, s.setCodon(t, opt))
	case "LG":
		s.matrix = ctmc.LG()
	case "WAG":
		s.matrix = ctmc.WAG()
	case "JTT":
		s.matrix = ctmc.JTT()
	case "GTR20":
		s.matrix, s.exchange, s.freqs = ctmc.LG(), FreeExchange, countedFreqs
	case "POISSON":
		s.matrix = ctmc.JC69(seq.Protein)
	case "JC2":
		s.matrix = ctmc.JC69(seq.Binary)
	case "GTR2":
		s.matrix, s.freqs = ctmc.JC69(seq.Binary), fittedFreqs
	case "MK", "GTRX":
		if opt.Alphabet == nil {
			return fmt.Errorf("%s needs to be given an alphabet", t.name)
		}
		if s.matrix = ctmc.JC69(opt.Alphabet); t.name == "GTRX" {
			s.exchange, s.freqs = FreeExchange, countedFreqs
		}
	default:
		if tiesPattern.MatchString(t.name) {
			return cmp.Or(badValues, s.setDNA(t, t.name, false))
		}
		match := profilesPattern.FindStringSubmatch(t.name)
		if match == nil {
			return s.readFile(text, opt.Open)
		}
		s.matrix = ctmc.JC69(seq.Protein)
		s.profiles, _ = strconv.Atoi(match[1]) // two digits
	}
	s.matrix = s.matrix.WithName(t.name)
	return cmp.Or(badValues, t.expect(0))
}

// setDNA numbers the groups of rates in order of appearance, which is the order
// of values in braces, except that the group of GT is 0 and has the value 1.
func (s *ModelSpec) setDNA(t term, digits string, equalFreqs bool) error {
	seen := digits[5:]
	for _, digit := range digits {
		if !strings.ContainsRune(seen, digit) {
			seen += string(digit)
		}
		s.ties = append(s.ties, strings.IndexRune(seen, digit))
	}
	if err := t.expect(len(seen) - 1); err != nil {
		return err
	}
	if !equalFreqs {
		s.freqs = countedFreqs
	}
	values := slices.Repeat([]float64{1}, len(seen))
	copy(values[1:], t.values)
	if s.exchange = FreeExchange; t.values != nil || len(seen) == 1 {
		s.exchange = FixedExchange
	}
	exchange := make([]float64, len(s.ties))
	for pair, group := range s.ties {
		exchange[pair] = values[group]
	}
	m, err := ctmc.GTR(seq.DNA, exchange, nil)
	if err != nil {
		return err
	}
	s.matrix = m.WithName(t.name)
	return nil
}

func (s *ModelSpec) setCodon(t term, opt ModelOptions) error {
	if err := t.expect(2); err != nil {
		return err
	}
	a, err := seq.Codons(cmp.Or(opt.Code, 1))
	if err != nil {
		return err
	}
	if opt.Code == 0 && opt.Alphabet != nil && opt.Alphabet.IsCodon() {
		a = opt.Alphabet
	}
	s.freqs = countedFreqs
	if t.values == nil {
		s.exchange, t.values = CodonExchange, []float64{startOmega, startKappa}
	}
	s.matrix, err = ctmc.GY94(a, t.values[1], t.values[0], nil)
	return err
}
