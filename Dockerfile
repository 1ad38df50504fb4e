FROM python:3.11-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python -m venv /opt/jevboard
WORKDIR /source
COPY . .
RUN /opt/jevboard/bin/pip install --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home jevboard && install -d -o jevboard -g jevboard -m 700 /data
COPY --from=build /opt/jevboard /opt/jevboard
ENV PATH=/opt/jevboard/bin:$PATH JEVBOARD_DATA_DIR=/data JEVBOARD_HOST=0.0.0.0 JEVBOARD_PORT=8000
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['JEVBOARD_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["jevboard", "serve"]
