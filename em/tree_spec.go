package em

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// A ModelSpec is a family of substitution models for [FitTree] to search: what
// is estimated, what is counted from the data and what is fixed. The zero value
// stands for GTR+G4 on DNA and LG+G4 on proteins.
type ModelSpec struct {
	text   string
	stated bool // the caller named the alphabet

	matrix   *ctmc.Model   // starting or fixed values
	stored   *ctmc.Mixture // a file's mixture, which stands in for matrix
	exchange ExchangeRule
	ties     []int // for DNA, the group of each pair of bases
	freqs    freqSource
	profiles int // n of a mixture Cn, or 0

	gamma, freeRates int  // numbers of classes
	invariant        bool // whether there is a class of rate 0

	// Values given in braces, or nil.
	givenAlpha, givenInvariant, givenRates []float64
}

type freqSource uint8

const (
	givenFreqs freqSource = iota
	countedFreqs
	countedF1x4
	countedF3x4
	fittedFreqs
	fittedF1x4
	fittedF3x4
)

// ModelOptions holds what a model string does not say.
type ModelOptions struct {
	// Code is NCBI's number of the genetic code for GY. 0 means the code of
	// Alphabet, or else the standard one.
	Code int
	// Alphabet, if not nil, must be that of the model. MK and GTRX need it.
	Alphabet *seq.Alphabet
	// Open opens a model file. If it is nil, a string cannot name one; to allow
	// any path, wrap os.Open.
	Open func(name string) (io.ReadCloser, error)
}

// ParseModel reads a model string in the notation of IQ-TREE, in any case: a
// matrix, and then terms joined by "+".
//
//	DNA        JC F81 K80 HKY TN TNe K3P K3Pu TPM2u TPM3u TIM TIMe TIM2 TIM2e TIM3
//	           TIM3e TVM TVMe SYM GTR, or six digits that tie rates, as 010020
//	Protein    LG WAG JTT Poisson GTR20, C10 to C60, or a .dat file
//	Codons     GY
//	Others     JC2 GTR2 (binary), MK GTRX (any alphabet), or a model.json file
//
//	+F  +FO  +FQ  +FU   frequencies: counted, fitted, equal, or the matrix's own
//	+F1X4  +F3X4        codon frequencies from counted bases
//	+F1X4ML  +F3X4ML    the same, fitted; IQ-TREE lacks these
//	+C10 ... +C60       a profile mixture, to which +F adds the counted profile
//	+I  +Gn  +Rn        invariant sites; n gamma or free rate classes (default 4)
//
// Frequencies are counted unless the matrix has its own or equal ones. Values in
// braces are fixed: HKY{κ}, GY{ω,κ}, GTR{AC,AG,AT,CG,CT}, +F{A,C,G,T}, +I{p},
// +G4{α}, +R2{weight,rate,weight,rate}. A profile mixture includes +G4 unless
// the string has another +G or +R (+G1 for none), and its weights are fitted, as
// under IQ-TREE's -mwopt. A model from a file is scaled to a mean rate of 1 and
// otherwise kept, with any classes and rates that it has.
//
// The error for a name that is neither a matrix nor a file wraps
// [ctmc.ErrUnknownModel].
func ParseModel(text string, opt ModelOptions) (ModelSpec, error) {
	s := ModelSpec{text: strings.TrimSpace(text), stated: opt.Alphabet != nil}
	if err := s.parse(opt); err != nil {
		return ModelSpec{}, fmt.Errorf("em: model %q: %w", text, err)
	}
	return s, nil
}

// String returns the text that s was parsed from.
func (s ModelSpec) String() string { return s.text }

// Alphabet returns the alphabet of the models, or nil for the zero ModelSpec.
func (s ModelSpec) Alphabet() *seq.Alphabet {
	if s.matrix == nil {
		return nil
	}
	return s.matrix.Alphabet()
}

// A term is one part of a model string, such as G4{0.5}.
type term struct {
	text, name string // as written, and in upper case without the values
	values     []float64
}

var (
	// A plus sign inside braces belongs to a number.
	termPattern = regexp.MustCompile(`^(?:[^+{]|\{[^}]*\}?)*`)
	// A path may hold plus signs, so a file's extension ends the first term.
	filePattern = regexp.MustCompile(`(?i)^(.*\.(?:dat|json)(?:\.gz)?)\s*(?:\+|$)`)
	// Letters, then a number of classes.
	classesPattern = regexp.MustCompile(`^([GRC])(\d*)$`)
)

func (s *ModelSpec) parse(opt ModelOptions) error {
	first := termPattern.FindString(s.text)
	if file := filePattern.FindStringSubmatch(s.text); file != nil {
		first = file[1]
	}
	rest := strings.TrimSpace(s.text[len(first):])
	if err := s.setMatrix(strings.TrimSpace(first), opt); err != nil {
		return err
	}
	if opt.Alphabet != nil && !opt.Alphabet.Equal(s.Alphabet()) {
		return fmt.Errorf("it is for the %s alphabet, not for %s", s.Alphabet(), opt.Alphabet)
	}
	var freqTerm *term
	for rest != "" {
		text := termPattern.FindString(rest[1:])
		rest = rest[1+len(text):]
		t, err := parseTerm(text)
		switch {
		case err != nil:
		case !strings.HasPrefix(t.name, "F"):
			err = s.addClasses(t)
		case freqTerm != nil:
			err = fmt.Errorf("+%s and +%s both set the frequencies", freqTerm.text, t.text)
		default:
			freqTerm = &t
		}
		if err != nil {
			return err
		}
	}
	if s.profiles > 0 {
		if s.freqs = givenFreqs; s.gamma+s.freeRates == 0 {
			s.gamma = defaultRateClasses
		}
	}
	if s.gamma == 1 {
		s.gamma, s.givenAlpha = 0, nil
	}
	if freqTerm != nil {
		return s.setFreqs(*freqTerm)
	}
	return nil
}

func parseTerm(text string) (term, error) {
	t := term{text: strings.TrimSpace(text)}
	name, list, hasValues := strings.Cut(t.text, "{")
	t.name = strings.ToUpper(strings.TrimSpace(name))
	if !hasValues {
		return t, nil
	}
	list, closed := strings.CutSuffix(list, "}")
	if !closed {
		return t, fmt.Errorf("%s must end with a closing brace", t.text)
	}
	for field := range strings.SplitSeq(strings.ReplaceAll(list, "/", ","), ",") {
		v, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil || !(v >= 0) || math.IsInf(v, 0) {
			return t, fmt.Errorf("in %s, %q is not a number of 0 or more", t.text, field)
		}
		t.values = append(t.values, v)
	}
	return t, nil
}

// expect checks the number of values, if any were given.
func (t term) expect(n int) error {
	if t.values != nil && len(t.values) != n {
		return fmt.Errorf("%s takes %d values in braces, not %d", t.name, n, len(t.values))
	}
	return nil
}

const defaultRateClasses = 4

func (s *ModelSpec) addClasses(t term) error {
	if s.stored != nil && s.stored.Matrices() != s.stored {
		return fmt.Errorf("the file has rate classes already, so +%s cannot be added", t.text)
	}
	if t.name == "I" {
		if s.invariant {
			return errors.New("+I is given twice")
		}
		if t.values != nil && t.values[0] >= 1 {
			return errors.New("the share of invariant sites must be below 1")
		}
		s.invariant, s.givenInvariant = true, t.values
		return t.expect(1)
	}
	match := classesPattern.FindStringSubmatch(t.name)
	if match == nil {
		return unknownTerm(t)
	}
	n, _ := strconv.Atoi(cmp.Or(match[2], strconv.Itoa(defaultRateClasses))) // too many digits give the largest int
	switch {
	case match[1] == "C":
		return errors.Join(t.expect(0), s.setProfiles(n))
	case s.gamma+s.freeRates > 0:
		return errors.New("only one of +G and +R can be given, once")
	case n < 2 && t.name != "G1" || n > ctmc.MaxRateClasses:
		return fmt.Errorf("+%s: there can be 2 to %d rate classes", t.name, ctmc.MaxRateClasses)
	case match[1] == "R":
		s.freeRates, s.givenRates = n, t.values
		if slices.Contains(t.values, 0) {
			return fmt.Errorf("the weights and rates of +%s must be positive", t.name)
		}
		return t.expect(2 * n)
	}
	s.gamma, s.givenAlpha = n, t.values
	if t.values != nil && (t.values[0] < ctmc.MinGammaShape || t.values[0] > ctmc.MaxGammaShape) {
		return fmt.Errorf("the gamma shape must be between %g and %g", ctmc.MinGammaShape, ctmc.MaxGammaShape)
	}
	return t.expect(1)
}

func unknownTerm(t term) error {
	return fmt.Errorf("unknown term %q: want +F, +FO, +FQ, +FU, +F1X4, +F3X4, +F1X4ML, +F3X4ML, +I, +G, +R or +C10 to +C60", "+"+t.text)
}

func (s *ModelSpec) setProfiles(n int) error {
	if s.profiles > 0 || s.stored != nil {
		return errors.New("it is a mixture already, so no profiles can be added")
	}
	s.profiles = n
	_, err := ctmc.Profiles(s.matrix, n)
	return err
}

func (s *ModelSpec) setFreqs(t term) error {
	source, known := map[string]freqSource{
		"F": countedFreqs, "F61": countedFreqs, "FO": fittedFreqs, "F61ML": fittedFreqs, "FQ": givenFreqs, "FU": givenFreqs,
		"F1X4": countedF1x4, "F3X4": countedF3x4, "F1X4ML": fittedF1x4, "F3X4ML": fittedF3x4,
	}[t.name]
	n := s.matrix.Size()
	switch {
	case !known:
		return unknownTerm(t)
	case (strings.HasPrefix(t.name, "F61") || strings.Contains(t.name, "X4")) && !s.Alphabet().IsCodon():
		return fmt.Errorf("+%s is for codons, not for %s", t.name, s.Alphabet())
	case s.stored != nil:
		return errors.New("the frequencies of a stored mixture cannot be changed")
	case s.profiles > 0 && (t.name != "F" || t.values != nil):
		return fmt.Errorf("a profile mixture takes +F, but not +%s", t.text)
	case s.ties != nil && s.freqs == givenFreqs && t.name != "FQ":
		// IQ-TREE would ignore the term, which is seldom what was meant.
		return fmt.Errorf("%s has equal frequencies by definition; for +%s use F81, HKY, TN, TIM, TVM or GTR", s.matrix.Name(), t.text)
	case t.name == "FU" && t.values == nil && s.freqs != givenFreqs:
		return fmt.Errorf("%s has no frequencies of its own; give them in braces, or use +F, +FO or +FQ", s.matrix.Name())
	}
	var err error
	switch s.freqs = source; {
	case t.values != nil && (t.name == "F" || t.name == "FU"):
		s.freqs = givenFreqs
		if err = t.expect(n); err == nil {
			s.matrix, err = s.matrix.With(nil, t.values)
		}
	case t.values != nil:
		err = t.expect(0)
	case t.name == "FQ":
		s.matrix, err = s.matrix.With(nil, equalShares(n))
	}
	return err
}

func equalShares(n int) []float64 { return slices.Repeat([]float64{1 / float64(n)}, n) }

// readFile takes the matrix or the mixture from a .dat or model.json file.
func (s *ModelSpec) readFile(path string, open func(string) (io.ReadCloser, error)) error {
	unknown := fmt.Errorf("%w %q: want JC, F81, K80, HKY, TN, TIM, TVM, SYM, GTR, LG, WAG, JTT, Poisson, GTR20, C10 to C60, GY, or a .dat or .json file",
		ctmc.ErrUnknownModel, path)
	if open == nil || path == "" {
		return unknown
	}
	f, err := open(path)
	if errors.Is(err, fs.ErrNotExist) && !filePattern.MatchString(path) && filepath.Base(path) == path {
		return unknown
	} else if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // only read
	s.exchange, s.freqs = FixedExchange, givenFreqs
	if !ctmc.IsModelFile(path) {
		s.matrix, err = ctmc.ReadPAML(f)
		return err
	}
	m, err := ctmc.ReadMixture(f)
	if err != nil {
		return err
	}
	if m.MeanRate() == 0 {
		return errors.New("every substitution rate is 0")
	}
	s.setClasses(m)
	return nil
}

func (s *ModelSpec) setClasses(m *ctmc.Mixture) {
	if s.matrix = m.Class(0).Model; m.Len() > 1 {
		s.stored = m
	}
}

func normalize(shares []float64) { floats.Scale(1/floats.Sum(shares), shares) }
