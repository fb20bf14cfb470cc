from agenarc.tape import GoLive, Interceptor, Request


class ToyInterceptor(Interceptor):
    def replacements(self):
        real = self.library.post

        def post(url, body, headers):
            answer = self.answer(Request("POST", url, headers, body))
            if answer is None:
                return real(url, body, headers)
            if isinstance(answer, GoLive):
                with answer.watching(TimeoutError):
                    live = answer.outgoing
                    status, named, chunks = real(live.url, live.content, live.headers)
                answer.begin(status, named)
                return status, named, answer.relay(chunks, TimeoutError)
            if answer.breaks:
                raise TimeoutError if answer.breaks == "timeout" else ConnectionError
            return answer.status, answer.headers, answer.chunks

        yield self.library, "post", post
