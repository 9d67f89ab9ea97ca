package logtext

import (
	"bytes"
	"errors"
	"io"
)

// A long input is read in three stages, each of which may be on a goroutine of its own: the caller's
// reads and unzips it, the next takes off the outermost format, and the last does all the rest.
const (
	smallBlock, largeBlock = 8 << 10, 64 << 10
	// longInput is the size past which the stages run side by side.
	longInput = 512 << 10
)

// Scan reads r, many lines at a time. It returns the number of bytes, whether the last line lacked its
// newline, and r's error unless that is io.EOF. Only the caller's goroutine reads from r, and no other is left running.
func (s *Scanner) Scan(r Text) (size int64, midLine bool, err error) {
	blocks := queue{read: func(_ Source, block []byte) { s.readBlock(block) }}
	defer func() {
		blocks.stop()
		s.outermost.stopQueue()
	}()
	var uncoloured []byte
	buffer := make([]byte, 0, smallBlock)
	for err == nil && !s.stopped.Load() {
		if size >= largeBlock && cap(buffer) < largeBlock {
			buffer = append(make([]byte, 0, largeBlock), buffer...)
		}
		for err == nil && len(buffer) < cap(buffer) {
			var n int
			n, err = r.Read(buffer[len(buffer):cap(buffer)])
			buffer, size = buffer[:len(buffer)+n], size+int64(n)
		}
		block, rest := buffer, []byte(nil)
		if bytes.IndexByte(buffer, '\n') >= 0 { // which is much the quicker search
			end := bytes.LastIndexByte(buffer, '\n') + 1
			block, rest = buffer[:end], buffer[end:]
			// The layers would do it too, but slowly.
			if plain, changed := withoutColours(uncoloured[:0], block, colourIntro); changed {
				block, uncoloured = plain, plain
			}
		}
		if size > longInput && (r.zipped || uncoloured != nil) {
			blocks.add("", block)
		} else {
			s.readBlock(block)
		}
		buffer = append(buffer[:0], rest...)
	}
	blocks.wait()
	buffer, _ = withoutColours(nil, buffer, colourIntro)
	last := append(s.unfinished, buffer...)
	s.readWholeLines(last, true)
	s.outermost.readWaiting()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return size, len(last) > 0, err
}

// readBlock reads whole lines, or a part of a line that is longer than a block.
func (s *Scanner) readBlock(block []byte) {
	switch {
	case len(block) == 0 || s.stopped.Load():
	case block[len(block)-1] != '\n':
		s.outermost.readWaiting()
		s.unfinished = s.outermost.drainField("", appendDoubling(s.unfinished, block))
		s.withinLine(len(s.unfinished) + 1)
		s.checkErr()
	case len(s.unfinished) > 0:
		s.unfinished = appendDoubling(s.unfinished, block)
		s.readWholeLines(s.unfinished, false)
		s.unfinished = s.unfinished[:0]
	default:
		s.readWholeLines(block, false)
	}
}

// appendDoubling is append for a line that may grow to many megabytes, which append would copy five times over.
func appendDoubling(line, more []byte) []byte {
	if len(line)+len(more) > cap(line) {
		line = append(make([]byte, 0, 2*len(line)+len(more)), line...)
	}
	return append(line, more...)
}

func (s *Scanner) readWholeLines(text []byte, last bool) {
	if s.Rejoin != nil {
		text = s.Rejoin(text, last)
	}
	s.Lines(text)
}
