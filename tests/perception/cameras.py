"""Network cameras on the loopback interface."""

import base64
import contextlib
import re
import socketserver
import struct
import threading
import time

import cv2

from perception import scenes

PASSWORD = "s3cr3t-w0rd"


def jpeg(size=(128, 96), **boxes):
    return cv2.imencode(".jpg", scenes.picture(size, **boxes))[1].tobytes()


class Camera(socketserver.ThreadingTCPServer):
    """Sends `picture` 30 times a second, and nothing while that is None. `hang_up` ends the present connection."""

    def __init__(self, protocol):
        super().__init__(("127.0.0.1", 0), {"http": Http, "rtsp": Rtsp}[protocol])
        self.address = f"{protocol}://admin:{PASSWORD}@127.0.0.1:{self.server_address[1]}/live?token={PASSWORD}"
        self.picture, self.hang_up, self.closed = jpeg(red=(30, 20, 20, 30)), threading.Event(), False
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *error):
        self.closed = True
        self.shutdown()
        self.server_close()

    def pictures(self):
        while not self.closed and not self.hang_up.is_set():
            if picture := self.picture:
                yield picture
            time.sleep(1 / 30)
        self.hang_up.clear()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            while request := self.read_request():
                if base64.b64encode(f"admin:{PASSWORD}".encode()).decode() not in request:
                    self.reply(request, "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"')
                elif self.answer(request):
                    for number, picture in enumerate(self.server.pictures()):
                        self.wfile.write(self.packet(number, picture))
                    return

    def read_request(self):
        return "\n".join(iter(lambda: self.rfile.readline().decode().strip(), ""))

    def reply(self, request, status, *fields, body=""):
        version = request.split()[2]
        fields = [*fields, *re.findall(r"CSeq: \d+", request), *([f"Content-Length: {len(body)}"] if body else [])]
        self.wfile.write("\r\n".join([f"{version} {status}", *fields, "", body]).encode())


class Http(Handler):
    """Motion JPEG."""

    def answer(self, request):
        self.reply(request, "200 OK", "Content-Type: multipart/x-mixed-replace; boundary=frame")
        return True

    def packet(self, _, picture):
        return b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(picture), picture)


class Rtsp(Handler):
    """JPEG in RTP (RFC 2435), on the same connection."""

    def answer(self, request):
        description = "v=0\r\nm=video 0 RTP/AVP 26\r\n" if request.startswith("DESCRIBE") else ""
        self.reply(request, "200 OK", "Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1", body=description)
        return request.startswith("PLAY")

    def packet(self, number, picture):
        tables = b"".join(picture[at.end() + 1 : at.end() + 65] for at in re.finditer(b"\xff\xdb\x00\x43", picture))
        height, width = struct.unpack_from(">HH", picture, picture.index(b"\xff\xc0") + 5)
        rtp = struct.pack(">BBHII", 0x80, 0x80 | 26, number, 3000 * number, 1)
        rtp += struct.pack(">I4BHH", 0, 1, 255, width // 8, height // 8, 0, len(tables)) + tables
        rtp += picture[picture.index(b"\xff\xda") + 14 : -2]
        return struct.pack(">cBH", b"$", 0, len(rtp)) + rtp
