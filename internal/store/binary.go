package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
)

// A binary file is one line of text, so that "head -1" says what it is, and then
// the payload. The line has the format, the version, and the payload's length
// and CRC-32.
const (
	binaryMagic  = "ramus "
	binaryHeader = binaryMagic + "%s version %d bytes %d crc32 %08x\n"
)

// WriteBinary writes a payload with its length and checksum.
func (f Format) WriteBinary(w io.Writer, payload []byte) error {
	if err := f.checkSize(int64(len(payload))); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, binaryHeader, f.Name, f.Version, len(payload), crc32.ChecksumIEEE(payload)); err != nil {
		return err
	}
	_, err := w.Write(payload)
	return err
}

// ReadBinary reads r to its end and returns the payload, if it is whole and
// unchanged. Memory follows the size of the file, not the length that it claims.
func (f Format) ReadBinary(r io.Reader) ([]byte, error) {
	in := bufio.NewReader(r)
	first, err := in.ReadSlice('\n')
	line := string(first)
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, err
	case !strings.HasPrefix(line, binaryMagic) && !strings.HasPrefix(binaryMagic, line):
		return nil, f.errOther()
	case errors.Is(err, io.EOF):
		return nil, f.errCut()
	}

	var (
		name    string
		version int
		length  int64
		sum     uint32
	)
	parsed, _ := fmt.Sscanf(line, binaryHeader, &name, &version, &length, &sum) // checked by printing it again
	if parsed >= 2 {                                                            // a later version may change the rest of the line
		if err := f.check(name, version); err != nil {
			return nil, err
		}
	}
	if length < 0 || line != fmt.Sprintf(binaryHeader, name, version, length, sum) {
		return nil, fmt.Errorf("%w: the first line is not that of a %s file", ErrDamaged, f.Name)
	}
	if err := f.checkSize(length); err != nil {
		return nil, err
	}

	var payload bytes.Buffer
	if _, err := io.CopyN(&payload, in, length); errors.Is(err, io.EOF) {
		return nil, f.errCut()
	} else if err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(payload.Bytes()) != sum {
		return nil, fmt.Errorf("%w: the %s file does not match its checksum", ErrDamaged, f.Name)
	}
	if _, err := in.ReadByte(); err == nil {
		return nil, fmt.Errorf("%w: more data follow the end of the %s file", ErrDamaged, f.Name)
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return payload.Bytes(), nil
}

func (f Format) checkSize(payload int64) error {
	if f.MaxPayload > 0 && payload > f.MaxPayload {
		return fmt.Errorf("a %s file of %d bytes is too large; the limit is %d", f.Name, payload, f.MaxPayload)
	}
	return nil
}
